"""`cluster-sync-replication`: failover that loses nothing. See docs/sync-replication.md."""
