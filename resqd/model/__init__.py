"""What a job is, how it ends and what a daemon reports: plain types, with no I/O."""
