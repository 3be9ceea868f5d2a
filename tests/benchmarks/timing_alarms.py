"""Sweeps of 102 series, each timed in turns with itself."""

import collections
import tempfile

from tests.benchmarks._peer import load
from tests.support.planted import write_cases
from tests.support.service import Gradgate

SWEEPS = 20
# 34 subjects of three phases each, from a few microseconds to about a millisecond.
CASES = """
F = torch.nn.functional
KINDS = {
    "mm": lambda make, n: (torch.mm, make(n, n), make(n, n)),
    "softmax": lambda make, n: (lambda x: x.softmax(-1), make(n, 4 * n)),
    "norm": lambda make, n: (lambda x, w: F.layer_norm(x, (n,), w), make(4 * n, n), make(n)),
    "gelu": lambda make, n: (F.gelu, make(n, 4 * n)),
    "conv": lambda make, n: (F.conv1d, make(2, 8, n), make(8, 8, 3)),
    "attention": lambda make, n: (F.scaled_dot_product_attention, *(make(2, n, 16) for _ in "qkv")),
}
for kind, build in KINDS.items():
    for n in (8, 32, 64, 100, 128):
        def case(make, build=build, n=n):
            function, *args = build(make, n)
            return gradgate.Call(function, tuple(args))
        gradgate.case(name=f"{kind}{n}")(case)
for steps in (1, 10, 30, 60):
    declare(f"chain{steps}", steps)
"""


def main():
    total, clean, reruns = collections.Counter(), 0, 0
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        write_cases(cli.folder / "cases.py", CASES)
        for _ in range(SWEEPS):
            run = cli.json("bench", "cases.py", "--against", "cases.py", status=None)
            assert len(run["comparisons"]) == 102
            total.update(run["changes"])
            clean += not {"slower", "faster"} & run["changes"].keys()
            reruns += sum(one["rounds"] > 1 for one in run["comparisons"])
            print(f"  {run['changes']}, {load()}", flush=True)
    print(f"no confirmed change in {clean} of {SWEEPS} sweeps; {dict(total)}; {reruns} rerun")
