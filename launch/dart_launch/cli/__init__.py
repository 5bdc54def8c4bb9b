"""The `dart-vtg` command."""
