"""Reads the config file into settings, and explains what is wrong with it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from resqd.config import environment_file, hints, redis_url
from resqd.config.declaration import Section, Setting
from resqd.config.settings import Config
from resqd.errors import ConfigError

DEFAULT_FILE = Path("/etc/resqd.toml")

S = TypeVar("S", bound=Section)


def config_file(named: str | os.PathLike[str] | None = None) -> Path | None:
    """The file that `--config` or RESQD_CONFIG names, else the default one if it exists."""
    if named := named or os.environ.get("RESQD_CONFIG"):
        return Path(os.path.abspath(named))
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load(file: Path | None, overrides: Mapping[tuple[str, ...], object] | None = None) -> Config:
    """Read `file`, or start from the defaults, then apply RESQD_REDIS_URL and `overrides`."""
    import tomli  # Workers are handed the table, and may run on a Python that lacks tomli.

    text = read_text(file) if file else ""
    try:
        table = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: not valid TOML: {error}{hints.for_syntax(text, str(error))}") from None
    overrides = dict(overrides or {})
    if url := os.environ.get("RESQD_REDIS_URL"):
        try:
            overrides["redis", "url"] = redis_url.checked(url)
        except ValueError as error:
            raise ConfigError(f"RESQD_REDIS_URL: {error}") from None
    if overrides:
        parse(table, file or DEFAULT_FILE)  # Only a sound table can be patched.
    for (*parents, key), value in overrides.items():
        target = table
        for parent in parents:
            target = target.setdefault(parent, {})
        target[key] = value
    return replace(parse(table, file or DEFAULT_FILE), is_from_file=file is not None)


def parse(table: dict[str, Any], file: Path) -> Config:
    table = table | {"pool": table.get("pool") or {"default": {}}}
    try:
        return read_section(Config, table, base=file.parent, file=file, table=table)
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None


def read_section(kind: type[S], given: object, where: str = "", base: Path = Path(), **extra: Any) -> S:
    """Build one section. `where` is its dotted name, and relative paths start at `base`."""
    if not isinstance(given, dict):
        raise ConfigError(f"{where}: expected a section, written [{where}]")
    declared = {item.name: item.metadata for item in fields(kind) if item.metadata}
    parsed: dict[str, Any] = {}
    for key, value in given.items():
        name = _join(where, key)
        if key not in declared:
            raise ConfigError(
                f"unknown key {name}; {hints.for_unknown_key(key, value, where, list(declared))}"
            )
        if inner := declared[key].get("section"):
            parsed[key] = read_section(inner, value, name, base)
        elif inner := declared[key].get("sections"):
            if not isinstance(value, dict) or not all(isinstance(item, dict) for item in value.values()):
                raise ConfigError(f"{name}: expected named sections, written [{name}.NAME]")
            parsed[key] = {one: read_section(inner, value[one], _join(name, one), base) for one in value}
        else:
            parsed[key] = _anchor(_read_value(declared[key]["setting"], value, name), base)
    for key in kind.required_keys():
        if key not in parsed:
            raise ConfigError(f"{_join(where, key)} is missing")
    section = kind(given=frozenset(parsed), **parsed, **extra)
    if problem := section.problem():
        raise ConfigError(f"{where}: {problem}" if where else problem)
    return section


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{file}: line {line} is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        advice = hints.for_permission(file) if isinstance(error, PermissionError) else ""
        raise ConfigError(f"cannot read {file}: {error.strerror}{advice}") from None


def read_secret(file: Path) -> str:
    if not (secret := read_text(file).strip()):
        raise ConfigError(f"{file} is empty")
    return secret


def read_environment(file: Path) -> dict[str, str]:
    try:
        return environment_file.parse(read_text(file))
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _read_value(setting: Setting, value: object, name: str) -> object:
    try:
        return setting.parse(value)
    except ValueError as error:
        found = "" if setting.secret else f", not {json.dumps(value, default=str)[:100]}"
        raise ConfigError(f"{name}: {error}{found}") from None


def _anchor(value: object, base: Path) -> object:
    if type(value) is tuple:
        return tuple(_anchor(item, base) for item in value)
    return base / os.path.expanduser(value) if isinstance(value, Path) else value


def _join(where: str, key: str) -> str:
    key = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)
    return f"{where}.{key}" if where else key
