"""What a run says that it covered, and the exit status when it covered less than it should."""

import json
import os
import resource
import signal
import textwrap
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.service import wait_until

HEADER = "import functools, os, time, torch\nfrom gradgate import Call, case\n"
F64 = ("--dtype", "float64")
SINE = "case(name=%r, %s)(lambda make: Call(torch.sin, (make(3),)))\n"


def write(cli, source):
    (cli.folder / "cases.py").write_text(HEADER + textwrap.dedent(source))


def test_every_format_shows_the_coverage(cli):
    write(
        cli,
        """
        @case(sizes={"rows": 8, "cols": 4096})
        def scale(make, rows, cols):
            def function(x, weight, shift):
                assert cols > 2, "needs <three> columns"
                return x * weight + shift, x.detach().sum()
            return Call(function, (make(rows, cols), make(cols), make(1, requires_grad=False)))
        """,
    )
    run = cli.json("check", "cases.py", *F64)
    coverage = run["results"][0]["coverage"]
    assert (coverage["inputs"], coverage["outputs"]) == (["x", "weight"], ["output0", "output1"])
    ranges = {size["name"]: (size["least"], size["most"]) for size in coverage["sizes"]}
    assert ranges == {"cols": (3, 65537), "rows": (1, 65537)}
    assert "exact zeros" in coverage["profiles"]
    assert "transposed" in coverage["layouts"]
    assert {omission["what"]: omission["why"] for omission in coverage["left_out"]} == {
        "gradient of shift": "does not require grad",
        "gradient through output1": "detached",
        "cols=1, 2": "refused: AssertionError: needs <three> columns",
    }
    shown = {
        f: cli.run("show", run["id"], "--format", f).stdout for f in ("text", "markdown", "junit")
    }
    shown["junit"] = ElementTree.fromstring(shown["junit"]).find(".//system-out").text
    for text in shown.values():
        for words in ("rows 1 to 65537", "cols=1, 2", "needs <three> columns", "gradient of shift"):
            assert words in text


def test_a_case_may_claim_forward_alone_and_raises_needs_the_call_to_raise(cli):
    write(
        cli,
        """
        case(name="labels", checks="forward")(lambda make: Call(torch.argmax, (make(5),)))

        @case(raises="must be a matrix")
        def set_up(make):
            return Call(torch.sin, (torch.mm(make(3), make(3)),))
        """,
    )
    assert "no gradient" in cli.run("check", "cases.py::labels", *F64).stdout
    assert "set-up raises" in cli.run("check", "cases.py::set_up", *F64, status=4).stdout


def test_a_swept_size_that_exhausts_memory_ends_its_sweep(cli):
    write(
        cli,
        """
        def declare(name, allocate):
            case(name=name, sizes={"n": 4})(
                lambda make, n: Call(lambda x: (n > 100 and allocate(), x.sin())[1], (make(n),))
            )

        declare("refused", lambda: torch.empty(2**50))
        declare("over_the_limit", lambda: (torch.ones(2**28), time.sleep(60)))
        """,
    )
    cli.start_server()
    cli.start_worker("--memory-limit", "800MiB")
    results = cli.json("check", "cases.py", *F64)["results"]
    omission = {"what": "n from 127 on", "why": "memory ran out"}
    assert [result["coverage"]["left_out"] for result in results] == [[omission]] * 2


def test_bench_reports_no_time_for_a_wrong_kernel(cli):
    write(
        cli,
        """
        def declare(name, function):
            case(name=name, sizes={"n": 4})(
                lambda make, n: Call(function, (make(n, 8),), reference=torch.tanh)
            )

        declare("right", torch.tanh)
        declare("zero_backward", lambda x: x.detach().tanh() + 0 * x)
        declare("skips_rows", lambda x: x.tanh() * (torch.arange(len(x)) < 1020)[:, None])
        declare("narrow", lambda x: x.bfloat16().tanh().to(x.dtype))
        """,
    )
    flags = ("--size", "n=1024", "--budget", "20ms")
    results = cli.json("bench", "cases.py", *flags, status=1)["results"]
    timed = {r["subject"]: bool(r["timings"]) for r in results if r["verdict"] != "VERDICT_FAIL"}
    assert timed == {"cases.py::right": True}
    assert sum(len(result["timings"]) for result in results) == 3
    run = cli.json("bench", "cases.py::right", "--against", "cases.py::narrow", *flags, status=4)
    assert {c["baseline_seconds"] for c in run["comparisons"]} == {0}


@pytest.mark.parametrize("values", ["make(64)", "make.tensor(torch.randn(64))"])
def test_a_cache_keyed_on_the_values_gains_nothing(cli, values):
    write(
        cli,
        f"""
        seen = set()

        def cached(x):
            key = x.detach().numpy().tobytes()
            time.sleep(0 if key in seen else 0.001)
            seen.add(key)
            return x.sin()

        case(name="cached")(lambda make: Call(cached, ({values},)))
        """,
    )
    (result,) = cli.json("bench", "cases.py", "--phase", "forward", "--budget", "200ms")["results"]
    assert result["timings"][0]["median_seconds"] >= 0.001


def test_a_case_that_the_baseline_checked_must_still_be_checked(cli):
    write(cli, SINE % ("kept", "") + SINE % ("deleted", "") + SINE % ("skipped", ""))
    before = cli.json("check", "cases.py", *F64)["id"]
    write(cli, SINE % ("kept", "") + SINE % ("skipped", "dtypes='float16'"))
    run = cli.json("check", "cases.py", *F64, "--baseline", before, status=4)
    lost = {result["subject"] for result in run["results"] if result.get("lost")}
    assert lost == {"cases.py::deleted", "cases.py::skipped"}
    assert cli.run("show", run["id"], status=4).stdout.count("no longer checked") == 3
    assert 'errors="2"' in cli.run("show", run["id"], "--format", "junit", status=4).stdout
    # Asking for less loses nothing, and neither does a newer baseline.
    cli.run("check", "cases.py::kept", *F64, "--baseline", before)
    cli.run("check", "cases.py", *F64, "--baseline", run["id"])


def test_a_schedule_reports_a_lost_case_until_it_is_accepted(cli):
    def night(status):
        cli.run("schedule", "add", "nightly", "suite.yaml", "--cron", "0 2 * * *", "--replace")
        return cli.json("schedule", "trigger", "nightly", status=status)

    (cli.folder / "suite.yaml").write_text(
        "subjects: [cases.py]\ndtypes: [float64]\nchecks: true\n"
    )
    write(cli, SINE % ("kept", "") + SINE % ("deleted", ""))
    night(0)
    write(cli, SINE % ("kept", ""))
    first = night(4)
    assert night(4)["lost"] == 1
    assert "no longer expects 1 result" in cli.run("accept", first["id"]).stdout
    assert night(0)["verdicts"] == {"pass": 1}


def test_a_report_that_cannot_be_written_is_no_answer(cli):
    write(cli, SINE % ("fine", ""))
    with Path("/dev/full").open("w") as full:
        done = cli.run("check", "cases.py", *F64, "--format", "json", stdout=full, status=4)
    assert "cannot write the report" in done.stderr


def test_a_local_command_ends_when_its_store_cannot_grow(cli):
    write(cli, "for n in range(400): case(name=f'c{n}')(lambda make: Call(torch.sin, (make(3),)))")

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = cli.run("check", "cases.py", preexec_fn=limit, restore_signals=False, status=4)
    assert "the store" in done.stderr.splitlines()[-1]


def test_a_cancelled_request_runs_again(cli):
    cli.start_server()
    command = ("check", "nn.Tanh", *F64, "--request-id", "build-7", "--detach")
    first = cli.run(*command).stdout.strip()
    assert cli.run(*command).stdout.strip() == first
    cli.run("cancel", first, status=None)
    second = cli.run(*command).stdout.strip()
    assert second != first
    assert cli.run(*command).stdout.strip() == second


def test_a_suspended_command_keeps_its_run(cli):
    write(
        cli,
        """
        @case
        def waits(make):
            open("started", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
            return Call(torch.sin, (make(3),))
        """,
    )
    command = cli.spawn("check", "cases.py", *F64, "--format", "json", "--timeout", "10s")
    wait_until((cli.folder / "started").exists)
    os.kill(command.pid, signal.SIGSTOP)
    try:
        # Longer than a lease, and than the timeout. Then another command tidies the store.
        time.sleep(12)
        cli.run("check", "nn.Tanh/no_batch", *F64)
    finally:
        os.kill(command.pid, signal.SIGCONT)
    (cli.folder / "go").touch()
    assert json.loads(command.communicate()[0])["verdicts"] == {"pass": 1}
    assert command.returncode == 0


def test_a_name_cannot_forge_a_line(cli):
    write(
        cli,
        "case(name='a\\npass  forged')(lambda make: Call(lambda x: x * x.detach(), (make(3),)))",
    )
    for command, status in ((("check", "cases.py", *F64), 1), (("list", "cases.py"), 0)):
        lines = cli.run(*command, status=status).stdout.splitlines()
        assert any("a\\x0apass  forged" in line for line in lines)
        assert not any(line.strip().startswith("pass") for line in lines)
