"""One run of a fleet, with faults all through it. `fault_run` checks its results and says how it went."""

import collections
import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.fleet import Fleet, Line, Postgres, in_namespaces, program
from tests.support.service import ROOT, wait_until

WORKERS = 3
# The milliseconds of a job that is caught running. Quick ones are leased in batches.
SLOW = 400
# One in this many faults is of those that take a lease's time or more.
RARE = 16


class Faults:
    def __init__(self, fleet, postgres, disk, seed):
        self.fleet, self.postgres, self.disk = fleet, postgres, disk
        self.random = random.Random(seed)
        self.log = (fleet.folder / "log").open("a")
        self.coordinators = [self.start_coordinator(n) for n in range(2 if postgres else 1)]
        self.lines = [Line(rpc) for rpc, _ in fleet.ports.values()]
        self.workers = [self.start_worker() for _ in range(WORKERS)]

    def start_coordinator(self, number):
        return self.fleet.start_coordinator(number, stderr=self.log)

    def addresses(self):
        return ",".join(line.address for line in self.random.sample(self.lines, len(self.lines)))

    def start_worker(self):
        return self.fleet.start_stand_in("--server", self.addresses(), slots=2, stderr=self.log)

    def next_start(self):
        count = len(self.fleet.starts())
        return wait_until(lambda: self.fleet.starts()[count:])[-1]

    def kill_a_worker(self):
        number = self.random.randrange(WORKERS)
        self.workers[number].kill()
        self.workers[number].wait()
        self.workers[number] = self.start_worker()

    def kill_a_coordinator(self):
        number = self.random.randrange(len(self.coordinators))
        self.coordinators[number].kill()
        self.coordinators[number].wait()
        time.sleep(self.random.uniform(0, 0.3))
        self.coordinators[number] = self.start_coordinator(number)

    def freeze_a_worker_past_its_lease(self):
        # Long enough that the job is surely the worker's to finish when it is frozen.
        self.fleet.pace(2500)
        time.sleep(SLOW / 1000)
        pid, subject, began = self.next_start()
        (frozen,) = (worker for worker in self.workers if worker.pid == pid)
        frozen.send_signal(signal.SIGSTOP)
        self.fleet.pace(SLOW)
        try:
            wait_until(lambda: any(s == subject and at > began for _, s, at in self.fleet.starts()))
        finally:
            frozen.send_signal(signal.SIGCONT)

    def freeze_a_coordinator(self):
        frozen = self.random.choice(self.coordinators)
        frozen.send_signal(signal.SIGSTOP)
        try:
            time.sleep(1)
            self.next_start()
            time.sleep(5)
        finally:
            frozen.send_signal(signal.SIGCONT)

    def cut_the_connections(self):
        for line in self.lines:
            line.cut()

    def cut_the_connections_to_postgres(self):
        self.postgres.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'gradgate'"
        )

    def restart_postgres(self):
        self.postgres.stop(self.random.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGKILL]))
        self.postgres.start()

    def fill_the_disk(self):
        def workers_are_refused():
            # Files have room that was set aside earlier, which uploads use up.
            size = 1 << next(sizes)
            (self.fleet.folder / "ballast").write_bytes(self.random.randbytes(size))
            self.fleet.run(
                "check", "none", "--include", "ballast", "--baseline", "none", status=None
            )
            return b"cannot use the store" in log.read_bytes()[logged:]

        sizes = itertools.cycle([23, 19, 17, 15])
        log = Path(self.log.name)
        logged = log.stat().st_size
        filler = self.disk / "filler"
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        wait_until(workers_are_refused)
        time.sleep(1)
        filler.unlink()
        if self.postgres:
            self.postgres.start()

    def plan(self, count):
        """At least `count`, and one of each kind."""
        rare = [self.freeze_a_worker_past_its_lease]
        usual = [self.kill_a_worker, self.kill_a_coordinator, self.cut_the_connections]
        if self.postgres:
            rare.append(self.freeze_a_coordinator)
            usual += [self.restart_postgres, self.cut_the_connections_to_postgres]
        if self.disk:
            usual.append(self.fill_the_disk)
        faults = rare * max(1, count // RARE // len(rare))
        faults += [usual[n % len(usual)] for n in range(max(len(usual), count - len(faults)))]
        self.random.shuffle(faults)
        return faults


def suffer(fleet, faults, jobs, count):
    fleet.pace(SLOW)
    run = fleet.submit(f"jobs.{jobs}")
    with (fleet.folder / "watched").open("w") as out:
        watch = ["watch", run, "--format", "json", "--server", faults.addresses()]
        watcher = fleet.spawn(*watch, stdout=out, stderr=faults.log)
    plan = faults.plan(count)
    for done, fault in enumerate(plan):
        # Jobs keep step with the faults, so that each fault meets a run that is going.
        share = 0.6 * jobs / len(plan)
        fleet.pace(SLOW, quick_below=int(share * (done + 1)))
        due = share * (done + faults.random.choice([0.3, 1]))
        wait_until(lambda due=due: len({subject for _, subject, _ in fleet.starts()}) >= due)
        faults.next_start()
        fault()
    assert watcher.poll() is None, "the run did not outlast its faults"
    fleet.pace(0)
    watcher.wait(300)

    shown = fleet.json("show", run, status=None)
    assert shown["state"] == "STATE_FINISHED"
    assert json.loads((fleet.folder / "watched").read_text())["results"] == shown["results"]
    subjects = collections.Counter(result["subject"] for result in shown["results"])
    assert subjects == collections.Counter(f"job.{n}" for n in range(jobs))
    assert fleet.metric("gradgate_results_total") == jobs
    unpassed = [result for result in shown["results"] if result["verdict"] != "VERDICT_PASS"]
    assert all(result["message"].startswith("set aside") for result in unpassed)
    return {
        "results": len(shown["results"]),
        "set aside": len(unpassed),
        "starts": len(fleet.starts()),
        "faults": collections.Counter(fault.__name__.replace("_", " ") for fault in plan),
    }


def main(engine, jobs, count, seed, own_mounts):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disk = folder / "disk"
        disk.mkdir()
        if own_mounts:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600m", "disk", disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", disk])
        postgres = stack.enter_context(Postgres(within=disk)) if engine == "postgres" else None
        fleet = stack.enter_context(Fleet(folder, postgres.url if postgres else disk / "store.db"))
        faults = Faults(fleet, postgres, disk if own_mounts else None, seed)
        try:
            print(json.dumps(suffer(fleet, faults, jobs, count)))
        except BaseException:
            sys.stderr.write((folder / "log").read_text()[-5000:])
            raise


def fault_run(engine, jobs, faults, seed=0):
    """The disk is filled only where a process may have mounts of its own."""
    prefix = in_namespaces("mount") or []
    arguments = (engine, jobs, faults, seed, bool(prefix))
    done = subprocess.run(
        [*prefix, sys.executable, "-c", f"from {__name__} import main; main{arguments}"],
        env={**os.environ, "GRADGATE_TEST_PROGRAMS": str(program("stand_in").parent)},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)
