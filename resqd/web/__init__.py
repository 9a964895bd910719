"""The web process: metrics for Prometheus, and a dashboard for people."""
