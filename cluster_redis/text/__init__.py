"""Numbers, patterns and quoting, read and written as Redis does."""
