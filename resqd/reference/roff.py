"""The few man macros that the pages use. Text marks code with backticks."""

import os
import re
import time

from resqd.version import VERSION


def page(name: str, section: int, summary: str, blocks: list[str]) -> str:
    built = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
    title = f'.TH {name.upper()} {section} {time.strftime("%F", built)} "resqd {VERSION}"'
    # Neither hyphenated nor justified, since much of the text is there to be typed.
    return "\n".join([title, ".nh", ".ad l", heading("Name"), rf"{name} \- {summary}", *blocks, ""])


def heading(title: str) -> str:
    return f'.SH "{_escape(title.upper())}"'


def subheading(title: str) -> str:
    return f'.SS "{_escape(title)}"'


def paragraph(text: str) -> str:
    return f".PP\n{_prose(text)}"


def item(term: str, text: str) -> str:
    return f".TP\n{_prose(term)}\n{_prose(text)}"


def items(title: str, terms: dict[str, str]) -> list[str]:
    return [heading(title), *(item(term, text) for term, text in terms.items())]


def verbatim(text: str) -> str:
    return f".PP\n.nf\n{_escape(text)}\n.fi"


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"\\fB\1\\fR", _escape(" ".join(text.split()), keep="`"))


def _escape(text: str, keep: str = "") -> str:
    plain = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha", "`": r"\(ga"}
    escaped = "".join(
        char if char in keep else plain.get(char, char) if char.isascii() else rf"\[u{ord(char):04X}]"
        for char in text
    )
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)
