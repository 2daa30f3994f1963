"""A Redis-compatible server: standalone, replicated, clustered or as a Sentinel."""
