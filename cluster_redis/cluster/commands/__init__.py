"""CLUSTER and the commands around it."""
