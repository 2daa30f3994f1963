"""The data structures that a key can hold. They know nothing of clients or commands."""
