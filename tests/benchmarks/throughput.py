"""Empty jobs a second, beside Ray and Celery; and the time from a submit to its start."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks._stores import APART, ENGINES, fleet_on
from tests.support.fleet import in_namespaces, program
from tests.support.service import ROOT

JOBS = 20_000
ROUNDS = 3
SLOTS = len(os.sched_getaffinity(0))
# Checked in another dtype than it declares, each goes to a Python executor and comes back skipped.
CASES = f"""
import gradgate
for n in range({JOBS}):
    gradgate.case(name=f"case{{n}}", dtypes=["float64"])(lambda make: None)
"""
INSTALL_PEERS = """
root=$PWD && source tools/dev/environment.sh
once "$(pinned_folder queue-peers.yml)" create_prefix queue-peers.yml && pinned_folder queue-peers.yml
"""


def own_rates(engine):
    """From the start of the command to its exit: upload, import, discovery, jobs and results."""
    with fleet_on(engine) as fleet:
        (fleet.folder / "cases.py").write_text(CASES)
        fleet.start_coordinator()
        fleet.start_worker("--python", sys.executable, slots=SLOTS)
        for _ in range(ROUNDS):
            # The worker replaces the executors that have held a run's code.
            time.sleep(6)
            start = time.perf_counter()
            fleet.run("check", "cases.py", "--dtype", "float32", status=4)
            yield JOBS / (time.perf_counter() - start)
        assert fleet.metric("gradgate_results_total", verdict="skipped") == ROUNDS * JOBS


def peer_rates(name, tasks):
    """In a network namespace with nothing but loopback, since Ray looks for clouds and reports use."""
    installed = subprocess.check_output(["bash", "-c", INSTALL_PEERS], cwd=ROOT, text=True)
    python = Path(installed.strip(), "bin/python")
    isolated = in_namespaces("net") or sys.exit("the peers need a network namespace")
    command = [python, "-m", "_queue_peers", name, str(tasks), str(SLOTS)]
    printed = subprocess.check_output(
        [*isolated, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command],
        cwd=Path(__file__).parent,
        env={
            **os.environ,
            "PYTHONPATH": "",
            "RAY_USAGE_STATS_ENABLED": "0",
            # Has it use loopback, on Linux too.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        },
    )
    return map(float, printed.split())


def latencies(engine):
    with fleet_on(engine) as fleet:
        fleet.start_coordinator(**APART)
        fleet.start_stand_in(**APART)
        command = [program("fleet_load"), "latency", fleet.address, "200"]
        lines = subprocess.check_output(command, env=fleet.env, **APART).splitlines()
    return [statistics.median(int(line.split()[n]) for line in lines) / 1e3 for n in (0, 1)]


def main():
    rates = {
        "ray": peer_rates("ray", JOBS),
        "celery": peer_rates("celery", JOBS // 4),
        **{engine: own_rates(engine) for engine in ENGINES},
    }
    medians = {}
    for name, rounds in rates.items():
        low, medians[name], high = sorted(rounds)
        ratio = medians[name] / max(medians["ray"], medians.get("celery", 0))
        print(
            f"{name}: {medians[name]:.0f} a second ({low:.0f} to {high:.0f}), {ratio:.2f}x",
            flush=True,
        )
    for engine in ENGINES:
        discovery, job = latencies(engine)
        print(
            f"{engine}: from submit, {discovery:.2f} ms to the discovery, {job:.2f} ms to the job"
        )
    print(f"load {os.getloadavg()[0]:.1f}")
