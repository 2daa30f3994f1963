"""The replicated state: znodes, sessions and quotas, and the watches on them."""
