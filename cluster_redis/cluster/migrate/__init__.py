"""MIGRATE, in or out of a cluster."""
