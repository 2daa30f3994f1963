"""Commands on places on Earth."""
