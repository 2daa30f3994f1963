"""The commands with which clients and operators manage connections and the server."""
