"""Redis Cluster: the bus, membership, failover, routing and resharding."""
