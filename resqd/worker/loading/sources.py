"""Reads modules without running them, and follows a name from one to another."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class Source:
    """One file's names. Scopes are not told apart, so a name may have several meanings."""

    def __init__(self, name: str, file: Path) -> None:
        self.name, self.file = name, file
        content = file.read_bytes() if file.is_file() else b""  # A package need not have an __init__.py.
        self.mentions_resqd = b"resqd" in content
        self.nodes = list(ast.walk(ast.parse(content, file)))
        self.imports: dict[str, list[str]] = defaultdict(list)  # The full names for which each name stands.
        self.definitions: dict[str, list[ast.AST]] = defaultdict(list)  # Functions, classes and values.
        self.imported: set[str] = set()  # Whatever may be a module that this one imports.
        self._bound: set[str] = set()
        for node in self.nodes:
            self._note(node)

    def full_names(self, dotted: str) -> list[str]:
        """What this file's imports make of a name that it uses."""
        first, dot, rest = dotted.partition(".")
        if first in self.imports or first in self.definitions or first in self._bound:
            return [target + dot + rest for target in self.imports.get(first, ())]
        return [target.removesuffix("*") + dotted for target in self.imports.get("*", ())]

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    package = alias.name.partition(".")[0]
                    self.imports[alias.asname or package].append(alias.name if alias.asname else package)
                    self.imported.add(alias.name)
            case ast.ImportFrom(module, names, level):
                parents = self.name.split(".") + [""] * (self.file.stem == "__init__")
                base = ".".join(filter(None, [*(parents[:-level] if level else ()), module]))
                for alias in names:
                    self.imports[alias.asname or alias.name].append(f"{base}.{alias.name}")
                    self.imported |= {base, f"{base}.{alias.name}"}
            case ast.Name(name, ast.Store()) | ast.arg(name):
                self._bound.add(name)
        for name, value in definitions_in(node):
            self.definitions[name].append(value)


class Sources:
    """The modules in some folders."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = list(folders)
        self._read: dict[str, Source | None] = {}

    def read(self, module: str) -> Source | None:
        """None for a module that is missing or cannot be parsed."""
        if module not in self._read:
            self._read[module] = None
            with suppress(OSError, SyntaxError, ValueError):
                if file := self._locate(module):
                    self._read[module] = Source(module, file)
        return self._read[module]

    def follow(self, source: Source, dotted: str) -> Iterator[tuple[Source, str]]:
        """The modules from which `source` imports a name, each with the name that it has there."""
        for full_name in source.full_names(dotted):
            parts = full_name.split(".")
            for length in range(1, len(parts)):
                if found := self.read(".".join(parts[:length])):
                    yield found, ".".join(parts[length:])

    def all_imports(self, modules: Iterable[str]) -> set[str]:
        """What these modules import anywhere in their code, and so on through those in these folders."""
        found: set[str] = set()
        waiting = list(modules)
        while waiting:
            name = waiting.pop()
            file = getattr(sys.modules.get(name), "__file__", None) if name not in found else None
            if source := self.read(name) or (file and file.endswith(".py") and Source(name, Path(file))):
                waiting += source.imported - found
                found |= source.imported
        return found

    def _locate(self, module: str) -> Path | None:
        parts = module.split(".")
        places = [Path(folder, *parts) for folder in self._folders if all(parts)]
        files = [file for place in places for file in (place / "__init__.py", Path(f"{place}.py"))]
        bare_packages = [place / "__init__.py" for place in places if place.is_dir()]
        return next(iter([*filter(Path.is_file, files), *bare_packages]), None)


def definitions_in(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The names that one statement defines, each with its function, class or value."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name, node
        case ast.Assign(targets, value):
            yield from ((dotted_name(target), value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value):
            yield dotted_name(target), value


def dotted_name(node: ast.AST) -> str:
    """`a.b` for `a.b`, and also for `a.b(1)` and `a[int].b`. It is empty for other expressions."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, attribute):
            return (owner := dotted_name(value)) and f"{owner}.{attribute}"
        case ast.Call(inner) | ast.Subscript(inner):
            return dotted_name(inner)
    return ""


def names_in(node: ast.AST) -> Iterator[str]:
    """The dotted names that some code uses."""
    if isinstance(node, ast.Name | ast.Attribute) and (name := dotted_name(node)):
        yield name
        while isinstance(node, ast.Attribute):
            node = node.value
    for child in ast.iter_child_nodes(node):
        yield from names_in(child)
