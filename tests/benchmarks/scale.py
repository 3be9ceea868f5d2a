"""One coordinator with 1,000 workers, a million queued jobs and ten million results. Needs 10 GB of disk."""

import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from tests.benchmarks._stores import APART, ENGINES, fleet_on
from tests.support.fleet import program
from tests.support.service import wait_until

WORKERS, JOBS, RESULTS = 1000, 1_000_000, 10_000_000
JOB_SECONDS = 2
ROUNDS = 15


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def timed(action):
    time.sleep(0.3)
    start = time.perf_counter()
    action()
    return 1e3 * (time.perf_counter() - start)


def measure(fleet, usual, sweep):
    server = fleet.start_coordinator(**APART)
    command = [program("fleet_load"), "workers", fleet.address, str(WORKERS), str(JOB_SECONDS)]
    with (fleet.folder / "complaints").open("w") as complaints:
        workers = subprocess.Popen(command, env=fleet.env, stdout=complaints, **APART)
    fleet.processes.append(workers)
    wait_until(lambda: time.sleep(2) or fleet.metric("gradgate_workers") == WORKERS)

    def counts():
        return time.monotonic(), fleet.metric("gradgate_results_total"), cpu_seconds(server.pid)

    before = counts()
    time.sleep(20)
    seconds, results, cpu = (now - then for now, then in zip(counts(), before, strict=True))
    print(f"  {results / seconds:.0f} jobs a second take {cpu / seconds:.2f} of a core")
    actions = {
        "runs": lambda: fleet.run("runs", **APART),
        "show, 500 results": lambda: fleet.run("show", usual, **APART),
        "show, 10,000 results": lambda: fleet.run("show", sweep, **APART),
        "scrape": fleet.metrics,
    }
    for name, action in actions.items():
        times = [timed(action) for _ in range(ROUNDS)]
        print(f"  {name}: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms")
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
    print(
        f"  peak memory {int(peak) * 1024 / 1e6:.0f} MB;"
        f" at the end {fleet.metric('gradgate_jobs', state='queued'):.0f} jobs queued,"
        f" {fleet.metric('gradgate_workers'):.0f} workers,"
        f" {len((fleet.folder / 'complaints').read_text().splitlines())} failed calls or lost leases,"
        f" load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def main(engines=ENGINES):
    for engine in engines:
        with fleet_on(engine) as fleet:
            start = time.monotonic()
            # With a tenth more, since the workers take jobs all the while.
            sizes = (str(RESULTS), str(JOBS + JOBS // 10))
            fill = [program("fleet_load"), "fill", fleet.env["GRADGATE_STORE"], *sizes]
            runs = subprocess.check_output(fill, text=True).split()
            print(f"{engine}: filled in {time.monotonic() - start:.0f} s", flush=True)
            measure(fleet, *runs)
