"""Every page, and every command that reads the store, on a store and on one ten times as large."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks._made_up import MadeUpWorker
from tests.support.browser import chromium, tab
from tests.support.service import Gradgate, children_of

ROUNDS = 3
# At full size: a run of 50,016 results, and 300 series of 100 runs.
SUBJECTS, TIMED_SUBJECTS, NIGHTS = 2084, 100, 100
PAGES = [
    "/runs/RUN",
    "/results/RUN-1",
    "/",
    "/history",
    "/history?subject=op7",
    "/workers",
    "/schedules",
]
COMMANDS = [
    "show RUN",
    "show RUN --format json",
    "show RUN --format junit",
    "show RUN --format markdown",
    "report RUN -o report.html",
    "compare RUN RUN",
    "history",
    "history op7",
    "runs",
]


def cpu_seconds(pid):
    """Of the process and all below it, alive or not: servers, commands and the browser."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:15]
        children = children_of(pid)
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def median_seconds(action, prepare=lambda: None):
    """On the wall clock, and of CPU time."""
    wall, cpu = [], []
    for _ in range(ROUNDS):
        prepare()
        used, start = cpu_seconds(os.getpid()), time.perf_counter()
        action()
        wall.append(time.perf_counter() - start)
        cpu.append(cpu_seconds(os.getpid()) - used)
    return statistics.median(wall), statistics.median(cpu)


def measure(cli, page, share):
    worker = MadeUpWorker(cli)
    servers = [cli.start_server()]
    for _ in range(NIGHTS // share):
        worker.bench(TIMED_SUBJECTS)
    run = worker.check(SUBJECTS // share)

    def leave():
        page.goto("about:blank")

    def restart():
        leave()
        servers[-1].terminate()
        servers[-1].wait()
        servers.append(cli.start_server())

    def open_page(url):
        assert page.goto(url).ok
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def opening(path):
        return lambda: open_page(f"http://{cli.http}{path.replace('RUN', run)}")

    def running(command):
        def action():
            assert cli.run(*command.replace("RUN", run).split(), status=None).returncode in (0, 1)

        return action

    seconds = {path: median_seconds(opening(path), restart) for path in PAGES}
    seconds["/runs/RUN, again"] = median_seconds(opening("/runs/RUN"), leave)
    seconds["/metrics"] = median_seconds(cli.metrics)
    seconds |= {command: median_seconds(running(command)) for command in COMMANDS}
    report = (cli.folder / "report.html").as_uri()
    seconds["opening report.html"] = median_seconds(lambda: open_page(report), leave)
    return seconds


def main():
    columns = []
    with chromium() as browser, tab(browser) as page:
        for share in (10, 1):
            with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
                columns.append(measure(cli, page, share))
    print(f"{f'load {os.getloadavg()[1]:.0f}':32}a tenth: wall, CPU    full: wall, CPU")
    for name, small in columns[0].items():
        print(f"{name:32}", *(f"{seconds:6.2f} s" for seconds in (*small, *columns[1][name])))
