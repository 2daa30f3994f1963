"""A ZooKeeper-compatible server."""
