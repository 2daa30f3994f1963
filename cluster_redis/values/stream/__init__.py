"""The stream type: entries, consumer groups and idempotent producers."""
