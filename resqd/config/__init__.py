"""The config file: `settings` declares every key, `values` parses them and `reader` reads the file."""

from resqd.config.reader import DEFAULT_FILE, config_file, load, parse, read_secret, read_section
from resqd.config.settings import Config

__all__ = ["DEFAULT_FILE", "Config", "config_file", "load", "parse", "read_secret", "read_section"]
