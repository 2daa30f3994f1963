"""The append-only file: its folder, its format, and writing and replaying it."""
