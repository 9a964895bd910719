"""Finds the files that define jobs by reading them, so that a stray script never runs."""

import ast
import re
import sys
from collections.abc import Collection
from pathlib import Path

from resqd.logs import log
from resqd.worker.loading.sources import Source, Sources, definitions_in, dotted_name, names_in

_DECORATOR = re.compile(r"resqd(\.jobs)?\.(job|middleware|on_failure|on_worker_start|on_worker_stop)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def job_files(path: list[str], earlier_modules: Collection[str]) -> list[Path]:
    search, found = _Search(path), []
    for folder in path:
        for file in sorted(Path(folder).iterdir()):
            is_module = file.suffix == ".py" and re.fullmatch(r"(?!__)[\w-]+", file.stem) and file.is_file()
            had_jobs = file.stem in earlier_modules  # Before this reload.
            if is_module and (source := _read(file, had_jobs)) and (had_jobs or search.has_jobs(source)):
                found.append(file)
    return found


def _read(file: Path, had_jobs: bool) -> Source | None:
    try:
        return Source(file.stem, file)
    except (SyntaxError, ValueError) as error:
        # Skipping a broken job file would fail all of its jobs as unknown. It may use a decorator of its own.
        if had_jobs or re.search(rb"resqd|perform|@[\w.]*job", file.read_bytes().replace(b"\0", b"")):
            raise SyntaxError(f"{file}: {error}") from None
        log.warning("jobs.file_skipped", file=str(file), error=str(error))
        return None


class _Search:
    def __init__(self, path: list[str]) -> None:
        self._path = path
        # An application's decorator may be in an installed package, but a library's `perform` makes no job.
        self._own, self._installed = Sources(path), Sources([*path, *sys.path])
        self._seen: set[tuple[str, Path, str]] = set()

    def has_jobs(self, source: Source) -> bool:
        self._seen.clear()
        return any(self._is_job(source, node) for node in source.nodes)

    def _is_job(self, source: Source, node: ast.AST) -> bool:
        match node:
            case ast.Name() | ast.Attribute():
                return _is_decorator(source, dotted_name(node))
            case ast.ClassDef():
                return self._performs(source, node) or self._is_decorated(source, node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                return self._is_decorated(source, node)
        return _passes_function(source, node) and self._declares(source, dotted_name(node))

    def _is_decorated(
        self, source: Source, node: ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    ) -> bool:
        return any(self._declares(source, dotted_name(decorator)) for decorator in node.decorator_list)

    def _performs(self, source: Source, node: ast.ClassDef) -> bool:
        if any(name == "perform" for statement in node.body for name, _ in definitions_in(statement)):
            return True
        return any(self._is_performer(source, dotted_name(base)) for base in node.bases)

    def _is_performer(self, source: Source, name: str) -> bool:
        if not self._is_new("class", source, name):
            return False
        return any(
            self._performs(source, node)
            if isinstance(node, ast.ClassDef)
            else self._is_performer(source, dotted_name(node))
            for node in source.definitions.get(name, ())
        ) or any(self._is_performer(*place) for place in self._own.follow(source, name))

    def _declares(self, source: Source, name: str) -> bool:
        """Whether the name stands for one of resqd's decorators, or for something that is built on one."""
        if _is_decorator(source, name):
            return True
        if not self._is_new("decorator", source, name):
            return False
        first, _, member = name.partition(".")
        # Of a library that never mentions resqd, only the imports are followed.
        is_relevant = source.mentions_resqd or any(map(source.file.is_relative_to, self._path))
        nodes = source.definitions.get(first, []) if is_relevant else []
        return any(self._builds_on_decorator(source, node, member) for node in nodes) or any(
            self._declares(*place)
            for place in self._installed.follow(source, name)
            if place[0].name.partition(".")[0] not in ("resqd", *sys.stdlib_module_names)
        )

    def _builds_on_decorator(self, source: Source, node: ast.AST, member: str) -> bool:
        if member and isinstance(node, ast.ClassDef):
            return any(
                self._builds_on_decorator(source, value, "")
                for inner in ast.walk(node)
                for name, value in definitions_in(inner)
                if name.removeprefix("self.") == member
            ) or any(self._declares(source, f"{dotted_name(base)}.{member}") for base in node.bases)
        if member:
            return self._declares(source, f"{dotted_name(node)}.{member}")
        if _passes_function(source, node) and _is_decorator(source, dotted_name(node)):
            return False  # This is a finished job, which any script may call.
        code = node.body if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else [node]
        return any(self._declares(source, name) for part in code for name in names_in(part))

    def _is_new(self, goal: str, source: Source, name: str) -> bool:
        """Names can lead in a circle, or grow without end, as with `node = node.parent`."""
        is_new = (key := (goal, source.file, name)) not in self._seen and name.count(".") < 6
        self._seen.add(key)
        return is_new


def _is_decorator(source: Source, name: str) -> bool:
    return any(map(_DECORATOR.fullmatch, source.full_names(name)))


def _passes_function(source: Source, node: ast.AST) -> bool:
    """Whether this is a call such as `decorate(function)`, with a function of this file."""
    return isinstance(node, ast.Call) and any(
        isinstance(argument, ast.Lambda)
        or (
            isinstance(argument, ast.Name)
            and any(isinstance(found, _FUNCTIONS) for found in source.definitions.get(argument.id, ()))
        )
        for argument in node.args
    )
