"""How a write becomes a transaction: routed to the leader, checked there, and proposed."""
