"""The .deb and its units, under real systemd in Debian containers. `make test-package` runs these."""
