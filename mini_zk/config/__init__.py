"""zoo.cfg and the files that it names."""
