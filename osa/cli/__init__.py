"""The `osa` command."""
