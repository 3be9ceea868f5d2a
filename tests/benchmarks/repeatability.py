"""How well one median repeats from process to process, and how long it takes."""

import statistics
import tempfile

from tests.benchmarks import _peer
from tests.support.planted import write_cases
from tests.support.service import Gradgate

RUNS = 100
CASE = "gradgate.case(name='mm')(lambda make: gradgate.Call(torch.mm, (make(168, 168), make(168, 168))))"
# blocked_autorange's default.
PEER_SECONDS = 0.2


def main():
    found = {"gradgate": [], "blocked_autorange": []}
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        write_cases(cli.folder / "cases.py", CASE)
        for _ in range(RUNS):
            (result,) = cli.json("bench", "cases.py", "--phase", "forward")["results"]
            (timing,) = result["timings"]
            # Warm-up and samples, as for the peer: neither time includes building the case.
            found["gradgate"].append((timing["median_seconds"], timing["measuring_seconds"]))
            (peer,) = _peer.measure(folder, ["cases.py::mm"], PEER_SECONDS)
            found["blocked_autorange"].append((peer["median"], peer["took"]))
    for name, runs in found.items():
        medians, took = zip(*runs, strict=True)
        low, middle, high = statistics.quantiles(medians)
        print(
            f"{name}: {middle * 1e6:.1f} us; from run to run, interquartile range "
            f"{(high - low) / middle:.1%} and standard deviation {statistics.stdev(medians) / middle:.1%}; "
            f"takes {statistics.median(took):.3f} s"
        )
    print(_peer.load())
