"""Transaction logs, snapshots and epochs on disk, in ZooKeeper's formats."""
