"""The long-lived process. It never imports job code, and its loop waits for neither Redis nor the log."""
