"""Tests of the dashboard and the metrics."""
