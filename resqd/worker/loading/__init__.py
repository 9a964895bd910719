"""Finding and importing job code, in a pool's template."""
