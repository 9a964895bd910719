"""The long-lived process. It never imports job code, and neither Redis nor the log can block its loop."""
