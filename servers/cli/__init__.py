"""The `miniservers` command."""
