"""Finds the files that define jobs by reading them, so that a stray script never runs."""

import ast
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from resqd.log import log

_DECORATORS = {"job", "middleware", "on_failure", "on_worker_start", "on_worker_stop"}


class _Source(NamedTuple):
    declares: bool  # Uses one of resqd's decorators, or held jobs before this reload.
    performers: set[str]  # Classes with a perform method of their own.
    bases: dict[str, set[str]]  # Each class, and the names of its bases.


def job_files(path: Iterable[str], earlier_modules: Collection[str]) -> list[Path]:
    sources: dict[Path, _Source] = {}
    for folder in path:
        for file in sorted(Path(folder).iterdir()):
            is_module = file.suffix == ".py" and re.fullmatch(r"(?!__)[\w-]+", file.stem) and file.is_file()
            if is_module and (source := _read(file, earlier_modules)):
                sources[file] = source

    # A class that inherits perform is a job too, wherever its base is defined.
    performers = {name for source in sources.values() for name in source.performers}
    classes = [item for source in sources.values() for item in source.bases.items()]
    while heirs := {name for name, bases in classes if bases & performers} - performers:
        performers |= heirs
    return [
        file
        for file, source in sources.items()
        if source.declares or source.performers or any(bases & performers for bases in source.bases.values())
    ]


def _read(file: Path, earlier_modules: Collection[str]) -> _Source | None:
    content = file.read_bytes()
    try:
        nodes = list(ast.walk(ast.parse(content, file)))
    except (SyntaxError, ValueError) as error:
        # Skipping a broken job file would fail all of its jobs as unknown.
        if file.stem in earlier_modules or re.search(rb"resqd|perform", content.replace(b"\0", b"")):
            raise SyntaxError(f"{file}: {error}") from None
        log.warning("jobs.file_skipped", file=str(file), error=str(error))
        return None
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    return _Source(
        file.stem in earlier_modules or _uses_decorators(nodes),
        {node.name for node in classes if any(map(_defines_perform, node.body))},
        {node.name: {ast.unparse(base).rpartition(".")[2] for base in node.bases} for node in classes},
    )


def _uses_decorators(nodes: list[ast.AST]) -> bool:
    aliases = {
        alias.asname or alias.name
        for node in nodes
        if isinstance(node, ast.Import)
        for alias in node.names
        if alias.name == "resqd"
    }
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(name), attribute) if name in aliases and attribute in _DECORATORS:
                return True
            case ast.ImportFrom("resqd", names) if any(alias.name in {*_DECORATORS, "*"} for alias in names):
                return True
    return False


def _defines_perform(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef(name="perform") | ast.AsyncFunctionDef(name="perform"):
            return True
        case ast.Assign([ast.Name("perform")]):
            return True
    return False
