"""Redis's binary format for values, in which snapshots and DUMP payloads are written."""
