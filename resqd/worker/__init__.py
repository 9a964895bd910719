"""The processes that load job code and run it: a template for each pool, and the workers that it forks."""
