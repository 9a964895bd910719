"""Tests that install large libraries. `make test-slow` runs them."""
