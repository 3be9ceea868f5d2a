"""The built package in interpreters other than the pinned one, and `./dev install`."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import gradgate
import pytest

from tests.support.service import ROOT, Gradgate

PACKAGE = Path(gradgate.__file__).parent


def install_fake_torch(environment, version):
    folder = Path(sysconfig.get_path("purelib", vars={"base": environment})) / "torch"
    folder.mkdir()
    (folder / "__init__.py").write_text(f"__version__ = {version!r}\n")


@pytest.mark.parametrize("version", [None, "2.5.1+cu124"])
def test_a_missing_or_old_pytorch_gets_one_line(cli, version):
    environment = cli.folder / "venv"
    venv.create(environment, symlinks=True)
    if version:
        install_fake_torch(environment, version)
    python = environment / "bin/python"
    (line,) = cli.run("check", "nn.ReLU", "--python", python, status=4).stderr.splitlines()
    assert f"needs PyTorch 2.6 or later, and {python} has {version or 'no PyTorch'}." in line


def test_the_engine_shares_no_cpp_symbol_with_the_process():
    # Preloading makes these the first choice for every symbol, as PyTorch's libraries can.
    preloaded = [Path(sys.prefix, "lib", name) for name in ("libstdc++.so.6", "libprotobuf.so")]
    env = os.environ | {"LD_DEBUG": "bindings", "LD_PRELOAD": " ".join(map(str, preloaded))}
    load = f"import ctypes; ctypes.CDLL({str(PACKAGE / '_engine.abi3.so')!r})"
    log = subprocess.run(
        [sys.executable, "-c", load], env=env, capture_output=True, text=True, check=True
    ).stderr
    bindings = re.findall(r"binding file (.+) \[0\] to (.+) \[0\]: normal symbol `(_Z.+)'", log)
    ours = re.compile(r"/_engine\.abi3\.so$|/engine\.libs/")
    assert any(ours.search(user) for user, _, _ in bindings)
    assert [row for row in bindings if bool(ours.search(row[0])) != bool(ours.search(row[1]))] == []


def test_dev_install_gives_a_command_that_needs_no_checkout(tmp_path):
    prefix = tmp_path / "my prefix"
    subprocess.run([ROOT / "dev", "install", prefix], check=True)
    assert not [path for path in (prefix / "lib").rglob("*") if path.is_symlink()]
    with Gradgate(tmp_path, prefix / "bin/gradgate") as cli:
        del cli.env["PYTHONPATH"]
        assert cli.json("check", "nn.Tanh/default", "--dtype", "float64")["verdicts"] == {"pass": 1}
