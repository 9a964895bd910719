"""Guesses at what the author of a faulty config file meant."""

import grp
import re
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path

from resqd.config.settings import Config

# The line itself is never shown, since it may hold a password.
_SLIPS = {
    r'"[^"]*\\': "in double quotes a backslash starts an escape; use 'single quotes' or forward slashes",
    r"[\u2018\u2019\u201c\u201d\u201e]": "it has typographic quotes; use straight ones",
    r"[\u00a0\u200b\u3000]": "it has a no-break or invisible space",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"""=\s*\[?\s*(?!true|false)[^\s"'\[{]*[A-Za-z/*]""": "text needs quotes",
    r"^\s*\[\w+\.[^\"'\]]*[:/]": 'a name with such characters needs quotes, as in [job."A::B"]',
}


def for_syntax(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number and "overwrite" not in error else ""
    return next((f"; {hint}" for slip, hint in _SLIPS.items() if re.search(slip, line)), "")


def for_unknown_key(key: str, value: object, where: str, valid: list[str]) -> str:
    nearest = get_close_matches(key.lower(), valid, n=1, cutoff=0)[0]
    section, _, name = where.partition(".")
    if name and isinstance(value, dict) and section != "redis" and nearest not in ("environment", "weights"):
        return f'a name with a dot needs quotes, as in [{section}."{name}.{key}"]'
    homes = [
        f"[{item.name}.NAME]" if "sections" in item.metadata else f"[{item.name}]"
        for item in fields(Config)
        if (kind := item.metadata.get("section") or item.metadata.get("sections"))
        and any(inner.name == key and inner.metadata for inner in fields(kind))
    ]
    if homes:
        return f"it belongs in {' or '.join(homes)} (the nearest key here is {nearest})"
    return f"did you mean {nearest}?"


def for_permission(file: Path) -> str:
    try:
        status = file.stat()
        group = grp.getgrgid(status.st_gid).gr_name
    except (OSError, KeyError):
        return ""
    if not status.st_gid or not status.st_mode & 0o040:
        return ""
    return f"; use sudo, or join the group {group} (sudo adduser $USER {group}) and log in again"
