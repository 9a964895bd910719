"""The supervisor's threads, which do all that might block its main loop."""
