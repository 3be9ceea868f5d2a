"""The help, completion, `doctor`, and what docs/reference.md shows."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.service import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text()


def offered(cli, line):
    return [row.split("\t")[0] for row in cli.run("__complete", line).stdout.splitlines()]


def commands(cli, above=""):
    """Every command, as the help lists them."""
    listing = cli.run(*above.split(), "--help").stdout.split("OPTIONS:")[1].split("EXAMPLES:")[0]
    for name in re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE):
        yield f"{above} {name}".strip()
        yield from commands(cli, f"{above} {name}")


def test_every_command_has_examples_that_parse_and_is_in_the_reference(cli):
    assert re.fullmatch(r"gradgate \d+\.\d+\.\d+\n", cli.run("--version").stdout)
    names = list(commands(cli))
    assert {"check", "schedule add", "doctor"} <= set(names)
    for name in names:
        examples = cli.run(*name.split(), "--help").stdout.split("EXAMPLES:\n")[1].strip()
        assert f"gradgate {name}" in examples
        for example in examples.replace("\\\n", "").splitlines():
            # A word that the command does not know would be refused before this one.
            words = shlex.split(re.split(r" [>|] ", example)[0])[1:]
            assert "'--last'" in cli.run(*words, "--last", status=2).stderr, example
        assert f"`{name}" in REFERENCE
        for flag in offered(cli, f"gradgate {name} --"):
            assert re.search(rf"[` ]{flag}[` ]", REFERENCE), f"{name} {flag}"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ch", "check"),
        ("--server localhost:1 schedule t", "trigger"),
        ("check nn.LSTM --dt", "--dtype"),
        ("check --dtype float64,bf", "float64,bfloat16"),
        ("bench --phase=b", "backward"),
        ("check --exhaustive nn.LSTM/pac", "nn.LSTM/packed"),
        ("bench cases.py --against nn.GRUC", "nn.GRUCell"),
        ("check cas", ""),
    ],
)
def test_bash_completes(cli, line, expected):
    # Bash hands over the part of the word after its last equals sign.
    script = """
        source <(gradgate completion bash)
        COMP_LINE="gradgate $1" COMP_POINT=$((${#1} + 9)) _gradgate gradgate "${1##*[ =]}"
        echo "${COMPREPLY[0]}"
    """
    printed = subprocess.check_output(["bash", "-c", script, "-", line], env=cli.env, text=True)
    assert printed.strip() == expected


def test_runs_and_schedules_complete_from_the_store(cli):
    run = cli.json("check", "nn.ReLU/default", "--checks", "forward")["id"]
    cli.run("schedule", "add", "nightly", "--cron", "@daily", ROOT / "examples/nightly.yaml")
    assert offered(cli, "gradgate report ") == offered(cli, "gradgate bench x --baseline ") == [run]
    assert offered(cli, "gradgate schedule trigger n") == ["nightly"]


def findings(cli, *arguments, **options):
    rows = cli.json("doctor", *arguments, **options)["findings"]
    return {(row["level"], row["topic"]): row["text"] for row in rows}


def test_doctor_names_each_thing_that_is_wrong(cli):
    well = findings(cli)
    assert re.match(r"PyTorch 2\.\d+", well["ok", "python"])
    assert "cpu" in well["ok", "devices"]
    nowhere = ["--python", cli.folder / "no-python"]
    assert "no-python" in findings(cli, *nowhere, status=4)["problem", "python"]

    # A server's client needs no PyTorch.
    server = cli.start_server()
    assert "gradgate worker" in findings(cli, *nowhere, status=4)["problem", "workers"]
    cli.start_worker()
    assert "offering cpu" in findings(cli, *nowhere)["ok", "workers"]
    token = cli.run("token", "create", "rack", "--role", "worker").stdout
    as_worker = {**cli.env, "GRADGATE_TOKEN": token}
    assert "a worker's" in findings(cli, *nowhere, env=as_worker)["ok", "token"]
    stranger = {**cli.env, "GRADGATE_TOKEN": "guess"}
    assert "token" in findings(cli, *nowhere, env=stranger, status=4)["problem", "token"]
    server.terminate()
    server.wait()
    assert "cannot reach" in findings(cli, *nowhere, status=4)["problem", "server"]


def test_a_stock_python_client_submits_a_run(cli):
    generate, client = re.search(
        r"```sh\n(mkdir stubs.*?)```.*?```python\n(.*?)```", REFERENCE, re.DOTALL
    ).groups()
    (cli.folder / "proto").symlink_to(ROOT / "proto")
    subprocess.run(["sh", "-ec", generate], cwd=cli.folder, check=True)
    cli.start_server()
    cli.start_worker()
    env = {
        **cli.env,
        "GRADGATE_TOKEN": (cli.home / "token").read_text().strip(),
        "PYTHONPATH": os.pathsep.join([str(cli.folder / "stubs"), cli.env["PYTHONPATH"]]),
        "no_grpc_proxy": "127.0.0.1",
    }
    printed = subprocess.check_output([sys.executable, "-c", client], env=env, text=True)
    (listed,) = cli.json("runs")["runs"]
    results = cli.json("show", listed["id"])["results"]
    assert results
    assert printed.splitlines() == [f"{r['id']} {r['case']} VERDICT_PASS" for r in results]
