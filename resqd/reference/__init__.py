"""The config reference, the man pages and shell completion, generated so that they cannot drift."""
