"""Run by `./dev test-wheel`, in a venv that has PyPI's PyTorch and the wheel."""

import os
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.examples import check_examples
from tests.support.service import ROOT, Gradgate


@pytest.mark.parametrize("where", ["local", "fleet"])
def test_the_examples_from_the_wheel(tmp_path, where):
    with Gradgate(tmp_path, Path(sys.prefix) / "bin/gradgate") as cli:
        if where == "fleet":
            cli.start_server()
            cli.start_worker(slots=2)
        check_examples(cli, Path(os.environ["WHEEL_TEST_LIBRARIES"]))
        assert cli.json("check", "nn.Linear")["results"][0]["torch_build"].startswith("2.11.0")


def test_the_archive_runs_wherever_it_is_unpacked(tmp_path):
    (archive,) = (ROOT / "dist").glob("*.tar.gz")
    assert archive.stat().st_size < 50e6
    with tarfile.open(archive) as unpacker:
        unpacker.extractall(tmp_path / "any where", filter="data")
    (program,) = tmp_path.glob("any where/gradgate-*/bin/gradgate")
    with Gradgate(tmp_path, program) as cli:
        server = cli.start_server()
        cli.start_worker("--python", sys.executable)
        cli.run("check", "nn.LSTM")
        assert "/libraries-" not in Path(f"/proc/{server.pid}/maps").read_text()
