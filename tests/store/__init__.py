"""Tests that need a Redis, but no daemon."""
