"""Planted slowdowns, in turns and in stored history, against two simpler rules."""

import math
import statistics
import tempfile

from tests.benchmarks import _peer
from tests.support.planted import write_cases
from tests.support.service import Gradgate

TRIALS = 40
STEPS = 100
RUNS = 12
PEER_SECONDS = 0.05


def declare(cli, file, steps):
    write_cases(cli.folder / file, "\n".join(f"declare({k!r}, {n})" for k, n in steps.items()))


def two_sample_z(new, old):
    doubt = math.sqrt(sum(statistics.pvariance(side) / len(side) for side in (new, old)))
    return (statistics.mean(new) - statistics.mean(old)) / max(doubt, 1e-12)


def in_turns(cli):
    names = [f"t{trial}" for trial in range(TRIALS)]
    declare(cli, "old.py", dict.fromkeys(names, STEPS))
    for percent in (0, 5, 20):
        declare(cli, "new.py", dict.fromkeys(names, STEPS + STEPS * percent // 100))
        run = cli.json("bench", "new.py", "--against", "old.py", "--phase", "forward", status=None)
        ratio = statistics.median(one["ratio"] for one in run["comparisons"])
        both = [f"{file}::{name}" for name in names for file in ("new.py", "old.py")]
        peer = _peer.measure(cli.folder, both, PEER_SECONDS)
        pairs = list(zip(peer[::2], peer[1::2], strict=True))
        by_z = sum(two_sample_z(new["samples"], old["samples"]) > 3 for new, old in pairs)
        by_medians = sum(new["median"] > 1.03 * old["median"] for new, old in pairs)
        print(
            f"{percent}% more work (ratio {ratio:.3f}), called slower in {TRIALS} trials: gradgate "
            f"{run['changes'].get('slower', 0)}, z > 3 {by_z}, medians {by_medians}; {_peer.load()}",
            flush=True,
        )


def first_by_z(seconds):
    for i in range(3, len(seconds)):
        if seconds[i] > statistics.mean(seconds[:i]) + 3 * statistics.stdev(seconds[:i]):
            return i
    return None


def first_by_medians(seconds):
    return next((i for i in range(1, len(seconds)) if seconds[i] > 1.1 * seconds[i - 1]), None)


def in_history(cli):
    """Each rule's first change must be at the planted run or, where none is planted, be none."""
    planted = {f"stored.py::step{trial}": 4 + trial % (RUNS - 4) for trial in range(TRIALS)}
    flat = {f"stored.py::flat{trial}": None for trial in range(TRIALS // 2)}
    truth = planted | flat
    peer = {name: [] for name in truth}
    for run in range(RUNS):
        steps = {k: STEPS * 6 // 5 if at and run >= at else STEPS for k, at in truth.items()}
        declare(cli, "stored.py", {k.split("::")[1]: n for k, n in steps.items()})
        cli.run("bench", "stored.py", "--phase", "forward")
        for name, found in zip(truth, _peer.measure(cli.folder, truth, PEER_SECONDS), strict=True):
            peer[name].append(found["median"])

    said = {"gradgate": {}, "z > 3": {}, "medians": {}}
    for series in cli.json("history", "stored.py")["series"]:
        name, runs = series["of"]["subject"], [point["run"] for point in series["points"]]
        slower = (runs.index(shift["run"]) for shift in series["shifts"] if shift["ratio"] > 1)
        said["gradgate"][name] = next(slower, None)
        said["z > 3"][name] = first_by_z([point["seconds"] for point in series["points"]])
        said["medians"][name] = first_by_medians(peer[name])
    for rule, firsts in said.items():
        right = sum(firsts[name] == at for name, at in planted.items())
        false = sum(firsts[name] is not None for name in flat)
        print(
            f"history, {rule}: right run in {right} of {TRIALS}; alarms in {false} of {len(flat)}"
        )
    print(_peer.load())


def main():
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        in_turns(cli)
        in_history(cli)
