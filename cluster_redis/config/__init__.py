"""Settings: their values, their spelling in redis.conf, and changing them at run time."""
