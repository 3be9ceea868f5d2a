"""The CLI with no server."""

import contextlib
import os
import pty
import signal
import subprocess

import pytest

from tests.support.service import ROOT, Gradgate, alive, children_of, wait_until


def test_json_has_the_documented_fields(cli):
    run = cli.json("check", "nn.Linear/default", "--dtype", "F64", "--checks", "gradient")
    (result,) = run["results"]
    assert (result["subject"], result["case"], result["device"]) == ("nn.Linear", "default", "cpu")
    assert (result["dtype"], result["mode"]) == ("DTYPE_FLOAT64", "MODE_TRAIN")
    (check,) = result["checks"]
    assert (check["kind"], check["verdict"]) == ("CHECK_GRADIENT", "VERDICT_PASS")
    assert 0 < check["resolution"] < 1e-6
    assert cli.json("show", run["id"]) == run

    (again,) = cli.json("replay", result["id"])["results"]
    assert again["checks"][0]["error"] == check["error"]


def test_a_module_with_modes_is_checked_in_both(cli):
    run = cli.json("check", "nn.Dropout/default", "--dtype", "float64")
    assert [result["mode"] for result in run["results"]] == ["MODE_TRAIN", "MODE_EVAL"]


def test_bench_times_each_phase(cli):
    (result,) = cli.json("bench", "nn.Linear", "--size", "batch=2,in=8,out=8")["results"]
    seconds = {timing["phase"]: timing["median_seconds"] for timing in result["timings"]}
    assert seconds["PHASE_FORWARD"] > 0
    assert seconds["PHASE_BACKWARD"] > 0


def test_list_prints_one_subject_a_line(cli):
    assert {"nn.LSTM", "nn.Linear"} <= set(cli.run("list", "nn.L*").stdout.splitlines())
    assert "nn.LSTM/packed" in cli.run("list", "nn.LSTM", "--cases").stdout.splitlines()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("check nn.LTSM", "did you mean nn.LSTM?"),
        ("check nn.LSTM/pakced", "did you mean packed?"),
        ("check nn.LSTM --dtype flaot64", "did you mean float64?"),
        ("check nn.LSTM --checks gradeint", "did you mean gradient?"),
        ("check nn.LSTM --dytpe float64", "did you mean --dtype?"),
        ("check nn.LSTM --size hiden=3", "did you mean hidden?"),
        ("chekc nn.LSTM", "did you mean check?"),
        ("check nn.LSTM --timeout soon", "such as 90s"),
        ("check nn.LSTM --detach", "needs --server"),
        ("check missing.py", "no such file"),
        ("show 123", "no run '123'"),
        ("server --listen 0.0.0.0:0", "give the server --tls DIR"),
    ],
)
def test_a_mistake_gets_exit_2_and_the_way_out(cli, arguments, said):
    done = cli.run(*arguments.split(), status=2)
    assert said in done.stderr
    assert not done.stdout


def test_running_out_of_memory_or_time_costs_only_that_case(cli):
    huge = cli.json(
        "check",
        "nn.Linear/default",
        "nn.Conv2d/default",
        "--dtype",
        "float64",
        "--slots",
        1,
        "--size",
        f"in={2**40}",
        status=1,
    )
    verdicts = {result["subject"]: result["verdict"] for result in huge["results"]}
    assert verdicts == {"nn.Linear": "VERDICT_CRASH", "nn.Conv2d": "VERDICT_PASS"}
    slow = cli.json(
        "check",
        "nn.GRU/default",
        "nn.ReLU/default",
        "--dtype",
        "float64",
        "--slots",
        1,
        "--size",
        "sequence=200000",
        "--timeout",
        "2s",
        status=4,
    )
    verdicts = {result["subject"]: result["verdict"] for result in slow["results"]}
    assert verdicts == {"nn.GRU": "VERDICT_TIMEOUT", "nn.ReLU": "VERDICT_PASS"}


def test_two_commands_at_once_both_work(cli):
    commands = [cli.spawn("check", subject) for subject in ("nn.GELU", "nn.ReLU")]
    assert [command.wait(120) for command in commands] == [0, 0]
    assert [run["state"] for run in cli.json("runs")["runs"]] == ["STATE_FINISHED"] * 2


def test_ctrl_c_cancels_and_leaves_no_process(cli):
    command = cli.spawn("check", "nn.GRU", "--size", "sequence=200000")
    wait_until(lambda: cli.json("runs")["runs"])
    executors = children_of(command.pid)
    command.send_signal(signal.SIGINT)
    assert command.wait(30) == 4
    assert executors
    assert not any(map(alive, executors))
    assert cli.json("runs")["runs"][0]["state"] == "STATE_CANCELLED"


def test_the_bar_is_for_terminals_only(cli):
    screen, terminal = pty.openpty()
    command = cli.spawn("check", "nn.GELU", stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    assert command.wait() == 0
    assert b"\r[#" in shown
    piped = cli.run("check", "nn.GELU")
    assert "\x1b" not in piped.stdout + piped.stderr


def test_an_installed_copy_runs_outside_the_checkout(tmp_path):
    prefix = tmp_path / "my prefix"
    subprocess.run([ROOT / "dev", "install", prefix], check=True)
    assert not any(str(ROOT) in str(path.resolve()) for path in prefix.rglob("*"))
    with Gradgate(tmp_path, prefix / "bin/gradgate") as installed:
        installed.env = {"GRADGATE_HOME": str(installed.home)}
        installed.run("check", "nn.Linear", "--dtype", "float64")
