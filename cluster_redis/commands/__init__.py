"""One module a command family. A module's `COMMANDS` list joins every node's command table."""
