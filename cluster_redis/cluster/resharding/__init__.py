"""Moving slots and their keys between shards."""
