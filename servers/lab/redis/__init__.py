"""Redis topologies."""
