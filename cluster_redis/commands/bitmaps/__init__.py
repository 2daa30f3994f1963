"""Commands on bitmaps."""
