"""What the timer adds to a call: very short subjects, against a plain Python loop over them."""

import statistics
import tempfile

from tests.benchmarks import _peer
from tests.support.planted import write_cases
from tests.support.service import Gradgate

ROUNDS = 7
PEER_SECONDS = 0.2
CASES = """
gradgate.case(name="identity")(lambda make: gradgate.Call(lambda x: x, (make(1),)))
gradgate.case(name="add")(lambda make: gradgate.Call(torch.add, (make(1), make(1))))
gradgate.case(name="module")(lambda make: gradgate.Call(torch.nn.Linear(2, 2), (make(1, 2),)))
"""
NAMES = [f"cases.py::{name}" for name in ("identity", "add", "module")]


def main():
    ours, plain = {name: [] for name in NAMES}, {name: [] for name in NAMES}
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        write_cases(cli.folder / "cases.py", CASES)
        for _ in range(ROUNDS):
            for result in cli.json("bench", "cases.py", "--phase", "forward")["results"]:
                ours[result["subject"]].append(result["timings"][0]["median_seconds"])
            for name, peer in zip(NAMES, _peer.measure(folder, NAMES, PEER_SECONDS), strict=True):
                plain[name].append(peer["median"])
    for name in NAMES:
        timed, looped = (statistics.median(seconds[name]) * 1e9 for seconds in (ours, plain))
        print(f"{name}: gradgate {timed:.0f} ns, a Python loop {looped:.0f} ns")
    print(_peer.load())
