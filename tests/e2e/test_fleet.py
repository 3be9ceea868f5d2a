"""A real server and real workers."""

import shutil
import stat
import subprocess

import pytest

from tests.support.service import alive, children_of, wait_until

SWEEP = ["check", "nn.Linear", "nn.*RNN", "nn.GRU", "nn.Conv2d", "--dtype", "float64,float32"]


def keys(run):
    return sorted((r["subject"], r["case"], r["dtype"], r["mode"]) for r in run["results"])


def test_two_workers_share_a_run_whose_verdicts_reach_the_metrics(cli):
    cli.start_server()
    cli.start_worker("--label", "rack=a")
    cli.start_worker()
    run = cli.json(*SWEEP)
    assert len({result["worker"] for result in run["results"]}) == 2
    assert cli.metric("gradgate_results_total", verdict="pass") == len(run["results"])
    assert cli.metric("gradgate_case_duration_seconds_count") == len(run["results"])
    linear = {"subject": "nn.Linear", "dtype": "float64"}
    cases = [k for k in keys(run) if k[0] == "nn.Linear" and k[2] == "DTYPE_FLOAT64"]
    assert cli.metric("gradgate_subject_cases", verdict="pass", **linear) == len(cases)
    assert 0 < cli.metric("gradgate_gradient_error_ratio", **linear) < 1e-6
    assert cli.metric("gradgate_workers", device="cpu") == 2
    assert cli.metric("gradgate_jobs") == 0
    assert "rack=a" in cli.run("workers").stdout
    assert run["id"] in cli.run("runs").stdout


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(cli):
    cli.start_server()
    cli.start_worker()
    cli.run("check", "nn.ReLU")
    cli.run("bench", "nn.ReLU", "--size", "batch=2")
    assert cli.metric("gradgate_timing_seconds", subject="nn.ReLU", phase="backward") > 0
    subprocess.run(["promtool", "check", "metrics"], input=cli.metrics(), text=True, check=True)


def test_killing_a_worker_and_the_server_loses_nothing_and_doubles_nothing(cli):
    server = cli.start_server()
    doomed = cli.start_worker()
    executors = children_of(doomed.pid)
    run = cli.run(*SWEEP, "--detach").stdout.strip()
    watcher = cli.spawn("watch", run)
    wait_until(
        lambda: cli.metric("gradgate_results_total") and cli.metric("gradgate_jobs", state="leased")
    )
    doomed.kill()
    wait_until(lambda: not any(map(alive, executors)))
    cli.start_worker()
    before = cli.metric("gradgate_results_total")
    wait_until(lambda: cli.metric("gradgate_results_total") > before)
    assert cli.metric("gradgate_jobs") > 0
    server.kill()
    server.wait()
    cli.start_server()

    assert watcher.wait(300) == 0
    survived = cli.json("show", run)
    assert cli.metric("gradgate_results_total") == len(survived["results"])
    assert keys(survived) == keys(cli.json(*SWEEP))


def test_a_detached_run_can_be_cancelled(cli):
    cli.start_server()
    run = cli.run("check", "nn.*", "--detach").stdout.strip()
    assert cli.json("show", run[:5], status=4)["message"] == "waiting for a worker"
    cli.run("cancel", run)
    assert cli.json("watch", run, status=4)["state"] == "STATE_CANCELLED"


def test_the_token_is_private_and_required(cli):
    cli.start_server()
    assert stat.S_IMODE((cli.home / "token").stat().st_mode) == 0o600
    stranger = {**cli.env, "GRADGATE_HOME": str(cli.folder / "other")}
    assert "refused the token" in cli.run("runs", env=stranger, status=2).stderr
    assert "refused the token" in cli.run("worker", env=stranger, status=2).stderr
    cli.run("runs", env={**stranger, "GRADGATE_TOKEN": (cli.home / "token").read_text()})


def test_a_missing_server_or_device_is_said(cli):
    server = cli.start_server()
    cli.start_worker(env={**cli.env, "CUDA_VISIBLE_DEVICES": ""})
    assert (
        "no worker offers cuda" in cli.run("check", "nn.ReLU", "--device", "cuda", status=4).stderr
    )
    server.terminate()
    assert server.wait() == 0
    assert "cannot reach the server" in cli.run("check", "nn.ReLU", status=4).stderr


def test_a_case_over_the_memory_limit_crashes_and_the_next_is_checked(cli):
    (cli.folder / "cases.py").write_text("""
import gradgate, time, torch
@gradgate.case()
def greedy(make):
    held = b"x" * (1 << 30)
    time.sleep(600)
@gradgate.case()
def modest(make):
    return gradgate.Call(torch.sin, (make(3),))
""")
    cli.start_server()
    cli.start_worker("--memory-limit", "700MiB")
    greedy, modest = cli.json("check", "cases.py", "--dtype", "float64", status=1)["results"]
    assert "--memory-limit of 700 MiB" in greedy["message"]
    assert (greedy["verdict"], modest["verdict"]) == ("VERDICT_CRASH", "VERDICT_PASS")
