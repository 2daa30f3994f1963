"""Messages that clients did not ask for: channels, keyspace events and invalidations."""
