"""The `retroarg` command: parses options, shows progress and prints errors."""
