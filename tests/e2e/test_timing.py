"""Timing, comparisons, suites and schedules, with real processes.

The machine may be busy, so planted slowdowns are tenfold and thresholds are wide.
"""

import contextlib
import json
import sqlite3
import subprocess
import sys
from xml.etree import ElementTree

from tests.support.planted import write_cases
from tests.support.service import ROOT

QUICK = ["--phase", "forward", "--threshold", "200%", "--budget", "0.2s"]
SUITE = """
subjects: cases.py
checks: {kinds: gradient, dtypes: float64}
timings: {phases: forward, threshold: 200%, budget: 0.2s}
"""


def changes(run):
    return {one["subject"]: one["change"].removeprefix("CHANGE_") for one in run["comparisons"]}


def test_a_timing_has_its_evidence_and_a_cheat_has_none(cli):
    write_cases(
        cli.folder / "cases.py",
        """
        @gradgate.case()
        def honest(make):
            return gradgate.Call(torch.mm, (make(32, 8), make(8, 64)), flops=2 * 32 * 8 * 64)

        @gradgate.case()
        def cached(make):
            seen = {}
            def by_address(x):
                return seen.setdefault(x.data_ptr(), (x, x.detach() + 1))[1]
            return gradgate.Call(by_address, (make(64),))

        @gradgate.case()
        def in_place(make):
            return gradgate.Call(lambda x: x.mul_(2), (make(64),))
        """,
    )
    run = cli.json("bench", "cases.py", "--budget", "0.1s", "--label", "why=test", status=1)
    results = {result["subject"].removeprefix("cases.py::"): result for result in run["results"]}
    assert "may be cached" in results["cached"]["message"]
    assert not results["cached"]["timings"]
    assert len(results["in_place"]["timings"]) == 3
    forward = results["honest"]["timings"][0]
    assert 0 < forward["low_seconds"] <= forward["median_seconds"] <= forward["high_seconds"]
    assert len(forward["sample_seconds"]) >= 5
    assert forward["peak_memory_bytes"] == 32 * 64 * 4
    assert round(forward["flops_per_second"] * forward["median_seconds"]) == 2 * 32 * 8 * 64
    assert results["honest"]["fingerprint"]["threads"] == 1
    assert run["labels"]["why"] == "test"

    exported = json.loads(cli.run("show", run["id"], "--format", "gbench", status=1).stdout)
    times = {entry["name"]: entry["real_time"] for entry in exported["benchmarks"]}
    assert times["cases.py::honest/float32/cpu/forward"] == forward["median_seconds"] * 1e9


def test_only_the_call_itself_is_on_the_clock(cli):
    write_cases(
        cli.folder / "cases.py",
        """
        import gc, time

        class Idle(torch.nn.Module):
            def __init__(self, count):
                super().__init__()
                self.weights = torch.nn.ParameterList(torch.ones(1) for _ in range(count))

            def forward(self, xs):
                if gc.isenabled():
                    time.sleep(1e-3)
                return xs[0]

        for name, count in [("few", 1), ("many", 200)]:
            def case(make, count=count):
                return gradgate.Call(Idle(count), ([make(1) for _ in range(count)],))
            gradgate.case(name=name)(case)
        """,
    )
    run = cli.json("bench", "cases.py::many", "--against", "cases.py::few", *QUICK)
    assert changes(run) == {"cases.py::many": "SAME"}
    assert run["results"][0]["timings"][0]["median_seconds"] < 1e-3


def test_subjects_with_state_are_timed_in_every_phase(cli):
    write_cases(
        cli.folder / "cases.py",
        """
        import random
        from torch.utils.checkpoint import checkpoint

        class Counting(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.calls = 0
                self.register_buffer("scale", torch.ones(1))

            def forward(self, x):
                self.calls += 1
                self.scale = 2 * self.scale
                assert self.calls == 1 and self.scale == 2
                return x * self.scale * random.random()

        class Checkpointed(torch.nn.Linear):
            def forward(self, x):
                return checkpoint(super().forward, x, use_reentrant=True)

        weight = torch.ones(4, requires_grad=True)
        for name, function in {
            "norm": torch.nn.BatchNorm1d(4),
            "dropout": torch.nn.Dropout(),
            "counting": Counting(),
            "checkpointed": Checkpointed(4, 4),
            "captured": lambda x: x * weight,
            "nested": lambda x: {"values": [x.sin()], "index": x.argmax()},
        }.items():
            gradgate.case(name=name)(lambda make, f=function: gradgate.Call(f, (make(3, 4),)))
        """,
    )
    results = cli.json("bench", "cases.py", "--budget", "0.02s")["results"]
    assert [len(result["timings"]) for result in results] == [3] * 6


def test_peak_memory_counts_temporaries_and_prints_nothing(cli):
    write_cases(
        cli.folder / "cases.py",
        "gradgate.case(name='f')(lambda make: gradgate.Call(lambda x: x.exp().exp(), (make(1000),)))",
    )
    done = cli.run("bench", "cases.py", "--budget", "0.02s", "--format", "json")
    (result,) = json.loads(done.stdout)["results"]
    # Forward holds two results, and backward two gradients.
    tensors = [timing["peak_memory_bytes"] / 4000 for timing in result["timings"]]
    assert tensors == [2, 2, 4]
    assert done.stderr == ""


def test_against_a_subject_a_folder_and_an_environment(cli):
    write_cases(cli.folder / "cases.py", "declare('slow', 200); declare('fast', 2)")
    run = cli.json("bench", "cases.py", "--against", "cases.py::fast", *QUICK, status=3)
    assert changes(run) == {"cases.py::slow": "SLOWER", "cases.py::fast": "SAME"}
    assert max(one["rounds"] for one in run["comparisons"]) >= 2

    # Each folder has its own module of the same name.
    for folder, steps in [("new", 2), ("old", 200)]:
        write_cases(cli.folder / folder / "cases.py", "import size; declare('f', size.STEPS)")
        (cli.folder / folder / "size.py").write_text(f"STEPS = {steps}")
    run = cli.json("bench", "new/cases.py", "--against", "old/cases.py", *QUICK)
    assert changes(run) == {"new/cases.py::f": "FASTER"}

    other = ["--against-python", sys.executable, "--size", "batch=2"]
    (comparison,) = cli.json("bench", "nn.ReLU/default", *other, *QUICK)["comparisons"]
    assert (comparison["change"], comparison["interleaved"]) == ("CHANGE_SAME", True)


def test_stored_runs_are_compared_only_like_with_like(cli):
    bench = ["bench", "nn.ReLU/default", "--size", "batch=2", *QUICK]
    first = cli.json(*bench)["id"]
    second = cli.json(*bench, "--baseline", first)
    assert (
        changes(second) == changes(cli.json("compare", first, second["id"])) == {"nn.ReLU": "SAME"}
    )
    unlike = cli.run(*bench, "--baseline", first, "--threads", 2, status=4)
    assert "unlike hardware" in unlike.stdout


def test_a_timing_by_an_earlier_method_is_no_baseline(cli):
    write_cases(cli.folder / "cases.py", "declare('f', 2)")
    first = cli.json("bench", "cases.py", *QUICK)
    # The last method that called subjects from native code.
    method, earlier = first["results"][0]["fingerprint"]["method"].encode(), b"host-clock-2"
    with contextlib.closing(sqlite3.connect(cli.home / "gradgate.db")) as store, store:
        store.create_function("aged", 1, lambda result: result.replace(method, earlier))
        store.execute("UPDATE results SET result = aged(result)")

    write_cases(cli.folder / "cases.py", "declare('f', 200)")
    second = cli.json("bench", "cases.py", *QUICK, "--baseline", first["id"], status=4)
    assert changes(second) == {"cases.py::f": "NO_BASELINE"}
    assert earlier.decode() in second["comparisons"][0]["message"]


def test_a_schedule_finds_a_slowdown_and_a_wrong_gradient_in_that_nights_code(cli):
    repository = cli.folder / "kernels"

    def commit(cases):
        write_cases(repository / "cases.py", cases)
        (repository / "nightly.yaml").write_text(SUITE)
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in ["init -qb main", "add .", "commit -qm change"]:
            subprocess.run([*git, *command.split()], check=True, capture_output=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    commit("declare('timed', 2); declare('checked', 2)")
    server = cli.start_server()
    cli.start_worker()
    add = ["schedule", "add", "nightly", "nightly.yaml", "--repository", "kernels", "--ref", "main"]
    cli.run(*add, "--cron", "0 2 29 2 *", "--timezone", "Europe/Berlin")
    good = cli.json("schedule", "trigger", "nightly")
    assert cli.metric("gradgate_schedule_outcome", schedule="nightly", outcome="ok") == 1
    succeeded = cli.metric("gradgate_schedule_last_success_timestamp_seconds")
    assert succeeded > 0

    culprit = commit("declare('timed', 200); declare('checked', 2, slope=3)")
    server.kill()
    server.wait()
    cli.start_server()
    bad = cli.json("schedule", "trigger", "nightly", status=1)
    assert bad["labels"] == {"commit": culprit, "branch": "main"}
    assert changes(bad) == {"cases.py::timed": "SLOWER"}
    (slower,) = [one for one in bad["comparisons"] if one["change"] == "CHANGE_SLOWER"]
    assert (slower["baseline"], slower["interleaved"]) == (good["id"], True)
    shown = cli.run("show", bad["id"], status=1).stdout
    assert "newly failing  cases.py::checked" in shown
    assert "slower  cases.py::timed" in shown
    assert cli.metric("gradgate_schedule_outcome", outcome="wrong") == 1
    assert cli.metric("gradgate_schedule_last_success_timestamp_seconds") == succeeded
    assert cli.metric("gradgate_subject_cases", subject="cases.py::checked", verdict="fail") == 1
    assert cli.metric("gradgate_slowdown_ratio", subject="cases.py::timed") > 3

    junit = ElementTree.fromstring(cli.run("show", bad["id"], "--format", "junit", status=1).stdout)
    failed = {case.get("classname") for case in junit.iterfind(".//testcase[failure]")}
    assert failed == {"cases.py::timed", "cases.py::checked"}
    assert "newly failing" in cli.run("show", bad["id"], "--format", "markdown", status=1).stdout
    (series,) = cli.json("history", "cases.py::timed")["series"]
    assert [shift["run"] for shift in series["shifts"]] == [bad["id"]]

    cli.run("accept", bad["id"], "cases.py::timed")
    assert cli.metric("gradgate_slowdown_ratio") == 0
    cli.run("schedule", "remove", "nightly")
    assert cli.metric("gradgate_schedule_outcome") == 0


def test_a_suite_runs_from_any_folder_and_its_results_replay(cli):
    (cli.folder / "suite.yaml").write_text(
        "subjects: nn.ReLU/default\ndtypes: f64\nchecks: gradient\n"
        "timings: {phases: backward, budget: 0.1s, sizes: {batch: [1, 2]}}\n"
    )
    run = cli.json("run", cli.folder / "suite.yaml", cwd="/")
    timed = [result for result in run["results"] if result["timings"]]
    assert sorted(result["sizes"]["batch"] for result in timed) == [1, 2]
    (again,) = cli.json("replay", timed[-1]["id"])["results"]
    assert again["sizes"] == timed[-1]["sizes"]

    cli.run("schedule", "add", "local", "--cron", "@daily", "suite.yaml")
    assert cli.json("schedule", "trigger", "local")["schedule"] == "local"
    cli.run("schedule", "add", "example", "--cron", "@daily", ROOT / "examples/nightly.yaml")
    assert len(cli.json("schedule", "list")["schedules"]) == 2
