"""A live view of running topologies, and the HTTP API that the command line also uses."""
