"""Workers and coordinators that stop, die and come back. Stand-ins take the executors' place."""

import signal

import pytest

from tests.support.fault_run import fault_run
from tests.support.fleet import Fleet, Postgres
from tests.support.service import wait_until


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as started:
        started.server = started.start_coordinator()
        yield started


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_each_job_has_one_result_through_every_kind_of_fault(engine):
    outcome = fault_run(engine, jobs=2000, faults=1)
    assert outcome["results"] == 2000 < outcome["starts"]


def test_a_job_that_kills_its_workers_is_set_aside_and_the_run_says_why(fleet):
    workers = [fleet.start_stand_in() for _ in range(4)]
    run = fleet.json("check", "poison", "jobs.5", status=4)
    assert run["verdicts"] == {"pass": 5, "error": 1}
    assert "set aside: 3 workers were lost" in fleet.run("show", run["id"], status=4).stdout
    assert sum(worker.poll() is None for worker in workers) == 1


def test_sigterm_lets_the_running_job_finish_and_starts_no_other(fleet):
    fleet.pace(1500)
    worker = fleet.start_stand_in()
    run = fleet.submit("jobs.3")
    wait_until(fleet.starts)
    worker.terminate()
    assert worker.wait() == 0
    assert len(fleet.json("show", run, status=4)["results"]) == len(fleet.starts()) == 1
    assert fleet.metric("gradgate_jobs", state="queued") == 2
    assert fleet.metric("gradgate_workers") == 0


def test_a_job_that_outlasts_the_drain_is_given_back_with_no_blame(fleet):
    fleet.pace(600_000)
    run = fleet.submit("one")
    for count in (1, 2, 3):
        worker = fleet.start_stand_in("--drain-timeout", "100ms")
        wait_until(lambda count=count: len(fleet.starts()) == count)
        worker.terminate()
        assert worker.wait() == 0
    fleet.pace(1500)
    # Idle time counts only from the end of the last job.
    assert fleet.start_stand_in("--idle-exit", "1s").wait() == 0
    assert fleet.json("show", run)["verdicts"] == {"pass": 1}


def test_a_run_goes_to_the_workers_that_it_names(fleet):
    fleet.start_stand_in("--label", "rack=a")
    chosen = fleet.start_stand_in("--label", "rack=b")
    fleet.run("check", "jobs.50", "--worker", "rack=b", "--worker", "torch=0.11")
    assert {pid for pid, _, _ in fleet.starts()} == {chosen.pid}
    waiting = fleet.json("show", fleet.submit("one", "--worker", "torch=0.1"), status=4)
    assert waiting["message"] == "waiting for a worker with torch=0.1"


def test_a_store_in_use_is_backed_up_and_moved_to_postgres_with_its_queue_and_tokens(fleet):
    token = fleet.run("token", "create", "ci", "--role", "submit").stdout.strip()
    worker = fleet.start_stand_in()
    finished = fleet.json("check", "jobs.20")
    worker.terminate()
    worker.wait()
    queued = fleet.submit("jobs.30", "--request-id", "build 7")
    assert "Copied 2 runs" in fleet.run("store", "backup", "backup.db").stdout
    assert "exists already" in fleet.run("store", "backup", "backup.db", status=2).stderr
    assert [file.name for file in fleet.folder.glob("backup*")] == ["backup.db"]
    fleet.server.send_signal(signal.SIGKILL)
    fleet.server.wait()

    with Postgres("-c", "fsync=off") as postgres:
        fleet.env["GRADGATE_STORE"] = postgres.url
        fleet.run("store", "restore", "backup.db")
        assert "used already" in fleet.run("store", "restore", "backup.db", status=2).stderr
        fleet.start_coordinator(1)
        fleet.start_stand_in("--drain-timeout", "0")
        fleet.env["GRADGATE_TOKEN"] = token
        assert fleet.json("show", finished["id"]) == finished
        again = fleet.json("check", "jobs.30", "--request-id", "build 7")
        assert (again["id"], again["verdicts"]) == (queued, {"pass": 30})
