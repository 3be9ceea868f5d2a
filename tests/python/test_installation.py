"""The package beside an interpreter that it was not built for."""

import shutil
import sys
from pathlib import Path

import gradgate

from tests.support.service import Gradgate


def test_another_pytorch_is_named_with_the_command_that_mends_it(tmp_path):
    package = shutil.copytree(Path(gradgate.__file__).parent, tmp_path / "gradgate")
    built_for = package / "built_for.txt"
    lines = built_for.read_text().splitlines()
    built_for.unlink()
    built_for.write_text(f"{lines[0]}\n{lines[1]}\n2.11.0\n")
    with Gradgate(tmp_path, package / "bin/gradgate") as cli:
        said = cli.run("check", "nn.ReLU", "--python", sys.executable, status=4).stderr
    assert "built for PyTorch 2.11.0" in said
    assert f"./dev package --python {sys.executable}" in said
