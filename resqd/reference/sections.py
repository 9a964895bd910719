"""What the config reference says, in either format. Text marks code with backticks."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import fields
from typing import NamedTuple

from resqd.config.declaration import Section, Setting
from resqd.config.settings import Config

INTRO = (
    "resqd reads the TOML file `/etc/resqd.toml`, or the one that `--config` or `RESQD_CONFIG` names. "
    "An unknown key is an error. `resqd check` validates the file and the job code that it names."
)

TOPICS = {
    "Durations": 'Seconds as a number, or text such as `"250ms"`, `"90s"`, `"10m"`, `"1h30m"` or `"2d"`.',
    "Sizes": 'Text with a unit, such as `"512MB"` or `"2GB"`. A kilobyte is 1,024 bytes.',
    "Paths": (
        "A relative path starts at the config file's folder. Symbolic links in `path` and `virtualenv` are "
        "resolved at the start and on each reload, and only then."
    ),
    "Policy": (
        "Each policy key, such as `timeout`, comes from the first of these that gives it: `[job.NAME]`, "
        "the job's own code, `[queue.NAME]`, `[jobs]`."
    ),
    "Reloading": (
        "A reload applies every change but those to `[redis]`, `daemon.state_dir` and `daemon.pid_file`, "
        "which take a restart. A reload that meets one of those, or any error, fails and changes nothing."
    ),
}


class Key(NamedTuple):
    name: str
    doc: str
    default: str | None  # As TOML.
    example: str | None
    is_required: bool


class Entry(NamedTuple):
    heading: str
    doc: str
    keys: list[Key]


def entries() -> list[Entry]:
    return list(_walk(Config, "", {}))


def _walk(parent: type[Section], prefix: str, homes: dict[int, str]) -> Iterator[Entry]:
    """`homes` says under which heading each setting was explained, so that none is explained twice."""
    for item in fields(parent):
        if kind := item.metadata.get("section") or item.metadata.get("sections"):
            name = prefix + item.name + (".NAME" if "sections" in item.metadata else "")
            yield _entry(kind, f"[{name}]", homes)
            yield from _walk(kind, f"{name}.", homes)


def _entry(kind: type[Section], heading: str, homes: dict[int, str]) -> Entry:
    keys: list[Key] = []
    shared: dict[str, list[str]] = {}
    for item in fields(kind):
        if setting := item.metadata.get("setting"):
            if (home := homes.setdefault(id(setting), heading)) == heading:
                keys.append(_key(item.name, setting, item.name in kind.required_keys()))
            else:
                shared.setdefault(home, []).append(f"`{item.name}`")
    sentences = (inspect.getdoc(kind) or "").split()
    sentences += [f"It also takes these keys of `{home}`: {', '.join(shared[home])}." for home in shared]
    return Entry(heading, " ".join(sentences), keys)


def _key(name: str, setting: Setting, is_required: bool) -> Key:
    default, example = (None if one is None else _toml(one) for one in (setting.default, setting.example))
    return Key(name, setting.doc, default, example, is_required)


def _toml(value: object) -> str:
    if isinstance(value, dict) and value:
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)
