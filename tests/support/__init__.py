"""What the tests share: a private Redis, a daemon on it, sample jobs and a faulty network."""
