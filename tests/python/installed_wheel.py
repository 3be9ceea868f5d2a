"""The installed wheel. `./dev test-wheel` runs this in a new venv over each PyTorch that it tests."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import gradgate
import pytest
import torch

from tests.faults import corpus
from tests.support.examples import check_examples
from tests.support.service import Gradgate

PACKAGE = Path(gradgate.__file__).parent
COMMAND = Path(sys.prefix) / "bin/gradgate"

# A fault of some releases, with no gradgate in it. A crash is never a known issue.
GROUP_NORM_CRASH = """
import torch
x = torch.randn(2, 4, 5, 8).contiguous(memory_format=torch.channels_last)
torch.nn.GroupNorm(2, 4)(x).sum().backward()
"""


def is_pytorchs_own_crash(result):
    where = result["subject"], result["case"], result["signal"]
    return where == ("nn.GroupNorm", "channels_last", "SIGSEGV") and (
        subprocess.run([sys.executable, "-c", GROUP_NORM_CRASH]).returncode == -signal.SIGSEGV
    )


@pytest.fixture
def cli(tmp_path):
    with Gradgate(tmp_path, COMMAND) as installed:
        yield installed


def test_the_command_uses_the_pytorch_that_it_was_installed_beside(cli):
    assert PACKAGE.is_relative_to(sys.prefix)
    (result,) = cli.json("check", "nn.Tanh/default", "--dtype", "float64")["results"]
    assert result["torch_build"].startswith(torch.__version__)


def test_the_command_does_not_import_pytorch():
    command = [sys.executable, "-X", "importtime", COMMAND, "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == gradgate.__version__
    assert "_gradgate_launcher" in done.stderr
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_the_program_loads_only_its_own_and_the_systems_libraries(cli):
    mapped = Path(f"/proc/{cli.start_server().pid}/maps").read_text()
    libraries = [Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", mapped, re.MULTILINE)]
    foreign = {path for path in libraries if not path.is_relative_to(PACKAGE.resolve())}
    assert len(foreign) < len(set(libraries))
    known = re.findall(r"=> (/.*)", subprocess.check_output(["/sbin/ldconfig", "-p"], text=True))
    assert foreign <= {Path(path).resolve() for path in known}


@pytest.mark.parametrize("where", ["local", pytest.param("fleet", marks=pytest.mark.long)])
def test_the_examples(cli, where):
    if where == "fleet":
        cli.start_server()
        cli.start_worker(slots=2)
    check_examples(cli, Path(os.environ["WHEEL_TEST_LIBRARIES"]))


def test_every_planted_fault_is_found(cli):
    count, missed = corpus.planted(cli, seed=0)
    assert count >= 60
    assert missed == []


@pytest.mark.long
def test_every_correct_subject_passes(cli):
    count, wrong = corpus.awkward(cli, seed=0)
    assert count >= 60
    assert wrong == []


@pytest.mark.parametrize(
    "selectors",
    [
        "nn.LSTM/packed nn.CTCLoss decomp.tanh_backward rnn.lstm_fused/default",
        pytest.param("nn.* decomp.* rnn.*", marks=pytest.mark.long),
    ],
)
def test_the_catalogue_has_no_failure_but_pytorchs_known_issues(cli, selectors):
    run = cli.json("check", *selectors.split(), status=None)
    accepted = {"VERDICT_PASS", "VERDICT_KNOWN_ISSUE", "VERDICT_SKIPPED"}
    wrong = [
        f"{result['subject']}/{result['case']} {result['dtype']}: {result['message']}"
        for result in run["results"]
        if result["verdict"] not in accepted and not is_pytorchs_own_crash(result)
    ]
    assert wrong == []
    passed = {result["subject"] for result in run["results"] if result["verdict"] == "VERDICT_PASS"}
    assert {subject.split(".")[0] for subject in passed} == {"nn", "decomp", "rnn"}
