"""`resqd demo`: the daemon, with sample jobs, on a private Redis."""
