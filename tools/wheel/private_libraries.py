"""Copies a binary together with private copies of the libraries that it loads from a conda prefix.

auditwheel cannot do this alone. It never bundles libstdc++, and the prefix's libraries need a newer
one than manylinux_2_28 promises.

A private file name is not enough for a Python extension. The process may already hold another
libstdc++, Abseil or protobuf, and the dynamic loader would bind some references to that copy. So an
extension's copies also get private symbol names, which isolates them as static linking would.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

FILE_PREFIX = "libgradgate-"
# Demanglers print such a suffix after the readable name.
SYMBOL_SUFFIX = ".gradgate"
# A process must have one stack unwinder, so this library comes from the system where it can.
LIBGCC = "libgcc_s.so.1"
# The versions of it that manylinux_2_28 lacks. A library that needs one, as Highway does for
# float16, gets a copy whose symbols keep their names, and so takes the rest from the system.
NEW_LIBGCC_VERSION = rb"GCC_(?:[89]|\d\d)\.\d\.\d\0"
# The symbol versions that the copies supply.
BUNDLED_VERSION = rb"(?:GLIBCXX|CXXABI)_[\d.]+\0|" + NEW_LIBGCC_VERSION


def _run(prefix: Path, tool: str, *arguments: str | Path) -> str:
    program = prefix / "bin" / (tool if tool == "patchelf" else f"x86_64-conda-linux-gnu-{tool}")
    return subprocess.check_output([program, *arguments], text=True)


def _private_name(library: str) -> str:
    return FILE_PREFIX + library.removeprefix("lib")


def original_name(copy: Path) -> str:
    """The name, in the prefix, of a library that `bundle` copied."""
    return "lib" + copy.name.removeprefix(FILE_PREFIX)


def _needed(prefix: Path, binary: Path) -> list[str]:
    names = _run(prefix, "patchelf", "--print-needed", binary).split()
    if not re.search(NEW_LIBGCC_VERSION, binary.read_bytes()):
        names = [name for name in names if name != LIBGCC]
    return [name for name in names if (prefix / "lib" / name).exists()]


def _rename_versions(binary: Path) -> None:
    """Puts the names of the bundled symbol versions in lower case.

    auditwheel takes a version such as GLIBCXX_3.4.30 as a demand on the system, whichever file
    defines it. The loader only needs the name and its stored hash to agree between the files.
    """
    binary.write_bytes(re.sub(BUNDLED_VERSION, lambda name: name[0].lower(), binary.read_bytes()))


def _defined_symbols(prefix: Path, libraries: list[Path]) -> set[str]:
    options = ["--dynamic", "--defined-only", "--without-symbol-versions", "--format=posix"]
    rows = (line.split() for line in _run(prefix, "nm", *options, *libraries).splitlines())
    # A row is a name, a type and a value. Type A marks the name of a symbol version.
    return {row[0] for row in rows if len(row) >= 3 and row[1] != "A"}


def _rename_symbols(prefix: Path, binary: Path, libraries: list[Path]) -> None:
    with tempfile.NamedTemporaryFile("w") as names:
        symbols = sorted(_defined_symbols(prefix, libraries))
        names.writelines(f"{symbol} {symbol}{SYMBOL_SUFFIX}\n" for symbol in symbols)
        names.flush()
        _run(prefix, "patchelf", "--rename-dynamic-symbols", names.name, binary, *libraries)


def bundle(prefix: Path, source: Path, binary: Path, folder: Path, *, is_extension: bool) -> None:
    """Copies `source` to `binary`, and its libraries to `folder`. The two can be moved together."""
    folder.mkdir(parents=True, exist_ok=True)
    binary.parent.mkdir(parents=True, exist_ok=True)
    pending = [(source, binary)]
    libraries: list[Path] = []
    while pending:
        original, copy = pending.pop()
        shutil.copyfile(original, copy)
        copy.chmod(0o755)
        # Our own function names stay, for profilers and crash reports.
        _run(prefix, "strip", "--strip-debug" if copy == binary else "--strip-all", copy)
        _rename_versions(copy)
        edits = [] if copy == binary else ["--set-soname", copy.name]
        for name in _needed(prefix, original):
            library = folder / _private_name(name)
            edits += ["--replace-needed", name, library.name]
            if library not in libraries:
                libraries.append(library)
                pending.append((prefix / "lib" / name, library))
        _run(prefix, "patchelf", *edits, copy)
        search_path = Path("$ORIGIN", os.path.relpath(folder, copy.parent))
        _run(prefix, "patchelf", "--force-rpath", "--set-rpath", search_path, copy)
    if is_extension:
        _rename_symbols(
            prefix, binary, [copy for copy in libraries if original_name(copy) != LIBGCC]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Bundles a Python extension's libraries.")
    for argument in ("prefix", "source", "binary", "folder"):
        parser.add_argument(argument, type=Path)
    bundle(**vars(parser.parse_args()), is_extension=True)
