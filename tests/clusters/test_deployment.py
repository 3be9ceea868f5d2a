"""The files under deploy/ for Kubernetes and systemd, and the command that Slurm is given."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.clusters.waiting import start_a_case_that_waits
from tests.support.service import ROOT, children_of


def expect_flags_to_exist(cli, text):
    commands = re.findall(r"\b(server|worker)((?:\s+(?:- )?--[\w-]+=\S+)+)", text)
    assert commands
    for command, flags in commands:
        known = cli.run(command, "--help").stdout + cli.run("--help").stdout
        assert all(f"{flag} " in known for flag in re.findall(r"--[\w-]+", flags))


def test_the_kubernetes_base_renders_and_is_valid(cli):
    tools = Path(os.environ["GRADGATE_TEST_KUBERNETES"])
    rendered = subprocess.check_output(
        [tools / "kustomize", "build", ROOT / "deploy/kubernetes"], text=True
    )

    def validate(text):
        (cli.folder / "all.yaml").write_text(text)
        command = [tools / "kubernetes-validate", "--strict", cli.folder / "all.yaml"]
        return subprocess.run(command, capture_output=True, text=True)

    valid = validate(rendered)
    assert valid.returncode == 0, valid.stdout
    assert valid.stdout.count("Validated") == 7
    assert validate(rendered.replace("readinessProbe", "readynessProbe")).returncode != 0
    targets = re.findall(r"scaleTargetRef:\n.*\n.*\n +name: (\S+)", rendered)
    assert targets == ["gradgate-worker", "gradgate-worker-gpu"]
    assert rendered.count("runAsNonRoot: true") == 3
    expect_flags_to_exist(cli, rendered)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="this machine has no systemd")
def test_the_systemd_units_are_valid(cli):
    units = []
    for unit in (ROOT / "deploy/systemd").iterdir():
        units.append(cli.folder / unit.name)
        units[-1].write_text(
            unit.read_text().replace("/usr/local/bin/gradgate", shutil.which("gradgate"))
        )
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert verified.returncode == 0
    assert "gradgate" not in verified.stderr
    expect_flags_to_exist(cli, "".join(unit.read_text() for unit in units))


def test_the_command_for_slurm_starts_a_worker_and_keeps_text_as_text(cli):
    cli.start_server()
    label = 'rack=it\'s $(touch x) `a` "b"'
    printed = cli.run("slurm", 3, "--gpus", 2, "--label", label, "--sbatch=--time=5", "--print")
    *options, wrap = shlex.split(printed.stdout)
    assert {"sbatch", "--array=1-3", "--gres=gpu:2", "--cpus-per-task=2", "--time=5"} <= {*options}
    worker = subprocess.Popen(
        ["/bin/sh", "-c", wrap.removeprefix("--wrap=")], stdout=subprocess.PIPE
    )
    cli.processes.append(worker)
    assert worker.stdout.readline().startswith(b"Worker ")
    cli.run("check", "nn.Tanh/default", "--dtype", "float64", "--worker", label)

    cli.env["GRADGATE_TOKEN"] = "secret-secret-secret"
    refused = cli.run("slurm", 1, "--print", status=2)
    assert "GRADGATE_TOKEN_FILE" in refused.stderr
    assert "secret-" not in refused.stdout + refused.stderr


def test_a_signal_to_every_process_of_a_job_is_no_crash(cli):
    cli.start_server()
    worker = cli.start_worker()
    run = start_a_case_that_waits(cli)
    for pid in [*children_of(worker.pid), worker.pid]:
        os.kill(pid, signal.SIGTERM)
    (cli.folder / "go").touch()
    assert worker.wait(120) == 0
    assert cli.json("watch", run)["verdicts"] == {"pass": 1}
