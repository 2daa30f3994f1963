"""Client connections: framing, sessions, and answering requests in order."""
