"""The corpus beside busy loops, with timeouts that are far too short, and in shuffled orders."""

import collections
import tempfile

from tests.faults import conditions
from tests.support.service import Gradgate

FAULTS = ["wrong_gradients.py", "wrong_otherwise.py", "false_passes.py::[wu]*"]
CORPUS = [*FAULTS, "awkward.py", "everyday.py"]


def main():
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        idle = conditions.verdicts(cli, *FAULTS)
        caught = {key for key, verdict in idle.items() if verdict != "VERDICT_PASS"}
        for name, run in {
            "beside three busy loops": lambda: conditions.beside_busy_loops(cli, *FAULTS),
            "--timeout 20ms": lambda: conditions.verdicts(cli, *FAULTS, "--timeout", "20ms"),
            "--timeout 300ms": lambda: conditions.verdicts(cli, *FAULTS, "--timeout", "300ms"),
        }.items():
            tally = collections.Counter(v for key, v in run().items() if key in caught)
            print(
                f"{name}: of {len(caught)} results that do not pass when idle, {dict(tally)}",
                flush=True,
            )
        first, *others = (conditions.shuffled(cli, CORPUS, seed) for seed in range(5))
        changed = {key for other in others for key in first if other.get(key) != first[key]}
        print(f"five orders of {len(first)} results; verdicts that differ: {sorted(changed)}")
