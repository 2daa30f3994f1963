"""The real reactor, sockets, TLS and disk, and the channel that a launcher controls."""
