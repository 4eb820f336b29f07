"""The `mendflow` command."""
