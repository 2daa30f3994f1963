"""Data on disk, in Redis's formats: RDB snapshots, DUMP payloads and the append-only file."""
