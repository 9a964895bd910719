"""Assembles each Lua script from its file, the libraries that it uses, and the key names that they need."""

import re
from collections.abc import Mapping
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple

import msgpack

from resqd.store.keys import Keys

_FOLDER = Path(__file__).with_name("lua")
# Read at import, so that an upgrade cannot change the scripts under a running process.
_SOURCES = {
    str(file.relative_to(_FOLDER).with_suffix("")): file.read_text(encoding="utf-8")
    for file in _FOLDER.rglob("*.lua")
}
_READ_ARGUMENTS = "local args = cmsgpack.unpack(#ARGV == 1 and ARGV[1] or table.concat(ARGV))"
# Redis drops a client that sends a longer argument than proto-max-bulk-len, which can be as low as 1 MB.
_PIECE = 2**19


class Script(NamedTuple):
    source: bytes
    sha: bytes


def assemble(name: str, keys: Keys, priority_suffix: str) -> Script:
    body = "\n".join(_SOURCES[part] for part in _parts(name))
    used = sorted(set(re.findall(r"\bKEY\.(\w+)", body)))
    table = ", ".join(f"{key} = {_quote(getattr(keys, key))}" for key in used)
    source = f"local KEY, SUFFIX = {{{table}}}, {_quote(priority_suffix)}\n{_READ_ARGUMENTS}\n{body}".encode()
    return Script(source, sha1(source, usedforsecurity=False).hexdigest().encode())


def pack(value: object) -> bytes:
    """MessagePack that Redis's Lua reads: text and bytes are both strings, and a dataclass is a table."""
    return msgpack.packb(value, default=vars, use_bin_type=False, unicode_errors="surrogateescape")


def pack_arguments(named: Mapping[str, object]) -> list[bytes]:
    """What a script sees as its table `args`."""
    packed = pack(named)
    return [packed[start : start + _PIECE] for start in range(0, len(packed), _PIECE)]


def _parts(name: str) -> dict[str, None]:
    """The libraries on a script's `-- uses:` line, each once and before its users, then the script."""
    parts: dict[str, None] = {}
    for line in re.findall(r"^-- uses: (.+)$", _SOURCES[name], re.MULTILINE):
        for library in line.split(", "):
            parts |= _parts(f"lib/{library}")
    return parts | {name: None}


def _quote(text: str) -> str:
    return "'" + "".join(f"\\{byte:03}" for byte in text.encode()) + "'"
