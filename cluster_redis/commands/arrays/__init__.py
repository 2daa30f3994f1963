"""Array commands."""
