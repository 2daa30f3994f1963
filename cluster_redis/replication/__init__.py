"""Masters and replicas, speaking Redis's PSYNC protocol."""
