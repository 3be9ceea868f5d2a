"""The time of the catalogue's sweeps, and their verdicts."""

import collections
import os
import tempfile
import time

from tests.support.service import Gradgate

SWEEPS = [
    ["nn.*", "--dtype", "float64", "--checks", "forward,gradient"],
    ["nn.*"],
    ["decomp.*"],
]


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def main():
    for arguments in SWEEPS:
        with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
            start, cpu_start = time.perf_counter(), cpu_seconds()
            run = cli.json("check", *arguments, "--slots", 2)
            wall, cpu = time.perf_counter() - start, cpu_seconds() - cpu_start
        verdicts = collections.Counter(
            result["verdict"].removeprefix("VERDICT_").lower() for result in run["results"]
        )
        tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        print(f"check {' '.join(arguments)}: {wall:.1f} s, {cpu:.1f} s of CPU; {tally}")
