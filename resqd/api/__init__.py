"""What job code and producers use: job definitions, their arguments, and enqueueing."""
