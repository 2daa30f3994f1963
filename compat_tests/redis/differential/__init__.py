"""Seeded random commands, sent to two servers that must then agree."""
