"""Reads `environment_file` as python-dotenv does, except that nothing expands and a bad line is an error."""

import re

# No possessive `+` follows a group: Debian 12's Python 3.11.2 matches those wrongly.
_ENTRY = re.compile(
    r"""
    [^\S\n]*+ (?>(?:export[^\S\n]+)?)
    (?:
        (?: '(?P<quoted_name>[^'=\n]+)' | (?P<name>[^'=\#\s][^=\#\s]*) ) [^\S\n]* =
        (?:
            [^\S\n]* '(?P<single>(?:\\.|[^'\\])*)'
          | [^\S\n]* "(?P<double>(?:\\.|[^"\\])*)"
          | (?![^\S\n]*['"]) (?P<bare>[^\n]*)
        )
      | \w*+  # A name without a value sets nothing.
    )
    [^\S\n]* (?:\#[^\n]*)? (?:\n|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


def parse(text: str) -> dict[str, str]:
    position, variables = 0, {}
    while position < len(text):
        entry = _ENTRY.match(text, position)
        if not entry or "\0" in entry[0]:
            # The line itself is never shown, since it may hold a password.
            line = text.count("\n", 0, position) + 1
            raise ValueError(f"line {line}: expected NAME=value, with any quote closed at its end")
        if name := entry["name"] or entry["quoted_name"]:
            variables[name] = _value(entry)
        position = entry.end()
    return variables


def _value(entry: re.Match[str]) -> str:
    if entry["single"] is not None:
        return re.sub(r"\\([\\'])", r"\1", entry["single"])
    if entry["double"] is not None:
        return re.sub(
            r"""\\([\\'"abfnrtv])""", lambda found: _CONTROLS.get(found[1], found[1]), entry["double"]
        )
    return re.split(r"\s#", entry["bare"])[0].strip()
