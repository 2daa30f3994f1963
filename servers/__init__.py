"""Redis and ZooKeeper topologies for development, tests and failover drills."""
