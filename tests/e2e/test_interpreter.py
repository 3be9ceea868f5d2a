"""Which Python runs the executors, how often it starts, and what is said when it cannot."""

import shlex
import sys

import pytest

CASES = """
import gradgate, torch
@gradgate.case()
def sine(make):
    return gradgate.Call(torch.sin, (make(3),))
"""
PYTHON = shlex.quote(sys.executable)


def interpreter(cli, script):
    path = cli.folder / "python"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def missing(cli):
    return cli.folder / "python", "No such file"


def without_pytorch(cli):
    return interpreter(cli, f'unset PYTHONPATH; exec {PYTHON} -S "$@"'), "PyTorch"


def with_old_pytorch(cli):
    torch = cli.folder / "old/torch"
    torch.mkdir(parents=True)
    (torch / "__init__.py").write_text(
        "import warnings; warnings.warn('no NumPy'); __version__ = '2.5.1+cpu'"
    )
    path = shlex.quote(str(torch.parent))
    return interpreter(cli, f'PYTHONPATH={path} exec {PYTHON} -S "$@"'), "2.5.1"


def too_old(cli):
    """Runs the script after its first argument, with an old version number."""
    run = (
        "import runpy, sys; sys.version_info = (3, 9, 2, 'final', 0); sys.argv = sys.argv[2:]; "
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    return interpreter(cli, f'exec {PYTHON} -c {shlex.quote(run)} "$@"'), "3.10"


UNUSABLE = pytest.mark.parametrize("make", [missing, without_pytorch, with_old_pytorch, too_old])


def assert_one_line(done, *words):
    (line,) = done.stderr.splitlines()
    assert line.startswith("gradgate: ")
    assert "the executor did not start" not in line
    assert all(str(word) in line for word in words)
    assert not done.stdout


@UNUSABLE
@pytest.mark.parametrize(
    "command", ["check nn.*", "check cases.py", "bench nn.ReLU", "list", "worker --server :1"]
)
def test_an_unusable_python_gets_one_line_and_no_run(cli, make, command):
    (cli.folder / "cases.py").write_text(CASES)
    python, cause = make(cli)
    assert_one_line(cli.run(*command.split(), "--python", python, status=4), cause)
    assert not cli.json("runs")["runs"]


@UNUSABLE
def test_an_unusable_baseline_python_gets_one_line(cli, make):
    python, cause = make(cli)
    done = cli.run("bench", "nn.ReLU", "--against-python", python, status=2)
    assert_one_line(done, python, cause)


def test_a_client_without_pytorch_sends_what_the_cases_import(cli):
    (cli.folder / "cases.py").write_text("import helper" + CASES)
    (cli.folder / "helper.py").write_text("")
    cli.start_server()
    client = {**cli.env, "GRADGATE_PYTHON": str(missing(cli)[0])}
    assert_one_line(cli.run("check", "cases.py", "--detach", env=client, status=4), "No such file")

    without_pytorch(cli)
    run = cli.run("check", "cases.py", "--detach", env=client).stdout.strip()
    files = cli.json("show", run, status=4)["spec"]["bundle"]["files"]
    assert [file["path"] for file in files] == ["cases.py", "helper.py"]


def counting(cli):
    """An interpreter, and a function that says how many executors it has started."""
    log = cli.folder / "starts"
    python = interpreter(cli, f'echo "$@" >>{shlex.quote(str(log))}; exec {PYTHON} "$@"')
    return python, lambda: log.read_text().count("_executor.py")


def test_one_executor_serves_the_catalogue_and_a_file(cli):
    (cli.folder / "cases.py").write_text(CASES)
    python, starts = counting(cli)
    cli.run("check", "nn.ReLU/default", "cases.py", "--slots", 1, "--python", python)
    assert starts() == 1


def test_the_other_python_starts_once_for_all_steps_and_needs_no_gradgate(cli):
    (cli.folder / "cases.py").write_text(CASES)
    python, starts = counting(cli)
    # With this threshold, no timing needs a second round in a new process.
    (cli.folder / "suite.yaml").write_text(f"""
        subjects: cases.py
        timings:
          - {{against-python: {python}, threshold: 900%, budget: 50ms, phases: forward}}
          - {{against-python: {python}, threshold: 900%, budget: 50ms, phases: backward}}
    """)
    env = {name: value for name, value in cli.env.items() if name != "PYTHONPATH"}
    run = cli.json("run", "suite.yaml", "--slots", 1, env=env)
    assert {one["change"] for one in run["comparisons"]} == {"CHANGE_SAME"}
    assert starts() == 1


def test_completion_starts_an_executor_only_the_first_time(cli):
    python, starts = counting(cli)
    env = {**cli.env, "GRADGATE_PYTHON": str(python)}
    for typed, name in [("nn.GRUC", "nn.GRUCell"), ("nn.LSTM/packed", "nn.LSTM/packed")]:
        assert name in cli.run("__complete", f"gradgate check {typed}", env=env).stdout.split()
    assert starts() == 1
