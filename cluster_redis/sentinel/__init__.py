"""Sentinel mode: watching masters, and agreeing with other Sentinels to replace them."""
