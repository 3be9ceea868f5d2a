"""Lists the local files that Python files may import, so that the client can send them with a run.

    python _imports.py FILE_DESCRIPTOR WORKING_FOLDER FILE...

The client runs this file as a script. It imports neither PyTorch nor the user's code, and writes
each absolute path to the file descriptor, followed by a NUL. It does not see imports that are
computed, or that need a changed sys.path.

`modulefinder` does not serve here. It cannot follow namespace packages, stops at the first syntax
error, and finds only the extension modules of this interpreter, while a worker may have another.
"""

import ast
import codecs
import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_IMPORT_STATEMENT = re.compile(
    rb"""(?: ^ | [:;] ) [ \t]*
    (
        (?: from \s [\w.\s\\]+? )? \b import \b [ \t]*
        (?: \( [^)]* \) | (?: \\\r?\n | [^\r\n;\#] )* )  # In brackets, or to the end of the line.
    )""",
    re.MULTILINE | re.VERBOSE,
)
_PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def _syntax_trees(source: bytes) -> Iterator[ast.AST]:
    """The whole file or, if its syntax is too new or wrong, each of its import statements."""
    try:
        yield ast.parse(source)
    except _PARSE_ERRORS:
        for statement in _IMPORT_STATEMENT.findall(source.removeprefix(codecs.BOM_UTF8)):
            with contextlib.suppress(*_PARSE_ERRORS):
                yield ast.parse(statement)


def _imported_names(file: Path) -> Iterator[tuple[int, str]]:
    """The number of leading dots and the dotted name of each module that `file` may import."""
    try:
        source = file.read_bytes()
    except OSError:
        return  # The client reports it when it uploads the file.
    for tree in _syntax_trees(source):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                # In `from a import b`, b may be a module too.
                package = f"{node.module}." if node.module else ""
                yield from ((node.level, package + alias.name) for alias in node.names)


@functools.cache
def _modules_in(folder: Path) -> dict[str, list[Path]]:
    """Source and extension modules by name, such as `_C` for `_C.cpython-313-x86_64.so`."""
    modules: dict[str, list[Path]] = {}
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            name, _, ending = path.name.partition(".")
            if ending == "py" or path.suffix == ".so":
                modules.setdefault(name, []).append(path)
    return modules


def _candidates(folder: Path, dotted_name: str) -> Iterator[Path]:
    """Importing `a.b.c` also runs `a` and `a.b`. Not all of these files need exist."""
    for part in dotted_name.split("."):
        yield from _modules_in(folder).get(part, [])
        folder /= part
        yield folder / "__init__.py"


def _direct_imports(file: Path, roots: Iterable[Path]) -> Iterator[Path]:
    for level, name in _imported_names(file):
        if level == 0:
            for root in roots:
                yield from _candidates(root, name)
        elif level <= len(file.parents):
            package = file.parents[level - 1]
            yield package / "__init__.py"
            yield from _candidates(package, name)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Such as a folder that this user may not enter.
        return False


def local_imports(file: Path, working_folder: Path) -> set[Path]:
    """`file` and all that it may import, directly or not.

    Looks where the executor does: beside the file, beside the package that holds it, and in the
    working folder.
    """
    pending = [file]
    top = file.parent
    while top != top.parent and _is_file(top / "__init__.py"):
        pending.append(top / "__init__.py")
        top = top.parent
    roots = {file.parent, top, working_folder}
    found = set()
    while pending:
        path = pending.pop()
        if path not in found and _is_file(path):
            found.add(path)
            if path.suffix == ".py":
                pending.extend(_direct_imports(path, roots))
    return found


def main() -> None:
    descriptor, working_folder, *files = sys.argv[1:]
    with os.fdopen(int(descriptor), "wb") as output:
        for file in files:
            for path in local_imports(Path(file), Path(working_folder)):
                output.write(os.fsencode(path) + b"\0")


if __name__ == "__main__":
    main()
