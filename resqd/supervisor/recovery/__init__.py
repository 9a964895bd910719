"""What becomes of the jobs, leases and locks that a dead process or another program leaves behind."""
