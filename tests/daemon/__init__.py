"""Tests of a real daemon on a real Redis."""
