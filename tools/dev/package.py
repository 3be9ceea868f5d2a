"""Makes a relocatable archive and a wheel of the built package, with the libraries that it loads.

Usage: package.py BUILT_PACKAGE LIBRARIES_PREFIX OUTPUT_FOLDER
"""

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

# What the archive carries of tests/, so that a GPU host needs nothing else.
ACCEPTANCE = ["acceptance", "benchmarks/recurrent", "faults/[!t]*", "support/service"]

# The user's own PyTorch provides these, and has loaded them before the engine is imported.
FROM_TORCH = re.compile(r"lib(torch|c10)")

# pip makes `#!python` the environment's interpreter, which then runs the checks too.
LAUNCHER = """#!python
import importlib.util, os, sys
package = os.path.dirname(importlib.util.find_spec("gradgate").origin)
os.environ.setdefault("GRADGATE_PYTHON", sys.executable)
os.execv(package + "/bin/gradgate", sys.argv)
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_relocatable(package: Path, prefix: Path) -> None:
    # With no PyTorch in the package, the Python executor runs everything.
    (package / "bin/gradgate-executor").unlink()
    (package / "libs").mkdir()
    patchelf = prefix / "bin/patchelf"
    pending = [
        (package / "bin/gradgate", "$ORIGIN/../libs"),
        (package / "_engine.so", "$ORIGIN/libs"),
    ]
    while pending:
        binary, search_path = pending.pop()
        binary.chmod(0o755)
        if binary.parent.name != "libs":
            output_of(prefix / "bin/x86_64-conda-linux-gnu-strip", binary)
        output_of(patchelf, "--force-rpath", "--set-rpath", search_path, binary)
        for name in output_of(patchelf, "--print-needed", binary).split():
            source, copy = prefix / "lib" / name, package / "libs" / name
            if source.exists() and not copy.exists() and not FROM_TORCH.match(name):
                pending.append((shutil.copyfile(source, copy), "$ORIGIN"))


def write_archive(package: Path, path: Path) -> None:
    top = path.name.removesuffix(".tar.gz")
    link = tarfile.TarInfo(f"{top}/bin/gradgate")
    link.type, link.linkname = tarfile.SYMTYPE, "../gradgate/bin/gradgate"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(package, f"{top}/gradgate")
        archive.addfile(link)
        for pattern in ACCEPTANCE:
            for file in sorted(ROOT.glob(f"tests/{pattern}.py")):
                archive.add(file, f"{top}/{file.relative_to(ROOT)}")


def write_wheel(package: Path, folder: Path, version: str, tag: str) -> None:
    name = f"gradgate-{version}"
    files = {
        f"gradgate/{path.relative_to(package)}": path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file()
    }
    files[f"{name}.data/scripts/gradgate"] = LAUNCHER.encode()
    files[f"{name}.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: gradgate\nVersion: {version}\nLicense: MIT\n".encode()
    )
    files[f"{name}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: gradgate\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = f"{name}.dist-info/RECORD"
    lines = [
        f"{path},sha256={base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip('=')},{len(content)}\n"
        for path, content in files.items()
    ]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(folder / f"{name}-{tag}.whl", "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if path.endswith("/gradgate") else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)


def main(built: Path, prefix: Path, output: Path) -> None:
    _, python, torch = (built / "built_for.txt").read_text().splitlines()
    release = output_of(built / "bin/gradgate", "--version").split()[-1]
    version = f"{release}+torch{re.sub(r'[^0-9a-z]+', '.', torch)}"
    abi = f"cp{python.replace('.', '')}"
    output.mkdir(exist_ok=True)
    for old in output.glob("gradgate-*"):
        old.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "gradgate"
        shutil.copytree(
            built,
            package,
            copy_function=shutil.copyfile,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        shutil.copyfile(ROOT / "LICENSE", package / "LICENSE")
        make_relocatable(package, prefix)
        write_archive(package, output / f"gradgate-{version}-{abi}.tar.gz")
        write_wheel(package, output, version, f"{abi}-{abi}-linux_x86_64")
    for path in sorted(output.glob("gradgate-*")):
        print(f"{path} ({path.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
