"""Tests that install large libraries, or take long for other reasons. `make test-slow` runs them."""
