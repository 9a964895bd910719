"""Long runs under random faults: `python -m tests.chaos` and `python -m tests.chaos.soak`."""
