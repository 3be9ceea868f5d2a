"""Which files gradgate/_imports.py finds, run as the client runs it."""

import subprocess
import sys

import pytest

from tests.support.service import ROOT

SCRIPT = ROOT / "python/gradgate/_imports.py"


def found(root, files, start="cases.py", working_folder="."):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    printed = subprocess.check_output(
        [sys.executable, "-S", SCRIPT, "1", root / working_folder, root / start], text=True
    )
    return {path.removeprefix(f"{root}/") for path in printed.split("\0") if path}


@pytest.mark.parametrize("ending", ["", "\nsyntax of a $ later Python\n"])
def test_follows_every_form_of_import_and_nothing_else(tmp_path, ending):
    sources = {
        "cases.py": "\ufeffimport a, torch as unused\r\nfrom pkg import (\r\n  b,  # why\r\n  c as d)\r\nif x: import e\r\n",
        "a.py": "import cases; import pkg.sub.f\n",
        "pkg/__init__.py": "",
        "pkg/b.py": "from . import \\\n  g\n",
        "pkg/c.py": "def later():\n    from star import *\n",
        "pkg/g.py": "",
        "pkg/h.py": "",
        "pkg/sub/f.py": "from ..h import thing\n",
        "star.py": "",
    }
    wanted = {name: text + ending for name, text in sources.items()}
    wanted["e.cpython-399-x86_64-linux-gnu.so"] = ""
    others = {"unused.py": "", "pkg/d.py": "", "why.py": "", "a.txt": ""}
    assert found(tmp_path, wanted | others) == set(wanted)


def test_looks_beside_the_file_beside_its_package_and_in_the_working_folder(tmp_path):
    wanted = {
        "src/pkg/tests/cases.py": "import sibling, beside_package, here, elsewhere",
        "src/pkg/tests/__init__.py": "",
        "src/pkg/tests/sibling.py": "",
        "src/pkg/__init__.py": "from .kernels import f",
        "src/pkg/kernels.py": "",
        "src/beside_package.py": "",
        "work/here.py": "",
    }
    files = wanted | {"elsewhere.py": "", "src/pkg/elsewhere.py": ""}
    assert found(tmp_path, files, "src/pkg/tests/cases.py", "work") == set(wanted)


def test_runs_none_of_the_code_and_survives_odd_files(tmp_path):
    files = {
        "cases.py": f"open({str(tmp_path / 'ran')!r}, 'w')\nimport latin, binary\nfrom {'.' * 99} import x",
        "latin.py": b"# coding: latin-1\nname = '\xe9'\nimport last",
        "binary.py": b"\0\xff\xfe",
        "last.py": "",
    }
    assert found(tmp_path, files) == set(files)
    assert not (tmp_path / "ran").exists()
