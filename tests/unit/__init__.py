"""Tests that need neither Redis nor a daemon."""
