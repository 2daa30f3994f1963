"""What operators see of a node: INFO, MONITOR, the slow log, latency and hot keys."""
