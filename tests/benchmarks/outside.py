"""The default checks, in three dtypes, on other people's code. Prints each result that is no pass."""

import collections
import tempfile

from tests.benchmarks._halves import half
from tests.support.service import ROOT, Gradgate

FOLDER = ROOT / "tests/outside"
# The most samples that are taken from each of PyTorch's sets, and from one of its subjects.
SAMPLES = {"torch:ops.*": 1000, "torch:nn.*": 200}
MOST_OF_ONE = 40


def chosen(cli, selector):
    listed = cli.json("list", selector, cwd=FOLDER)["subjects"]
    counts = {subject["name"]: len(subject["cases"]) for subject in listed}
    names, left = [], SAMPLES.get(selector, 1000)
    for name in half(counts):
        if left > 0 and 0 < counts[name] <= MOST_OF_ONE:
            names.append(name)
            left -= counts[name]
    return names


def report(selector, results):
    verdicts, shown = collections.defaultdict(set), set()
    for result in results:
        verdict = result["verdict"].removeprefix("VERDICT_").lower()
        verdicts[result["subject"]].add(verdict)
        for check in result["checks"] or [{"kind": "", **result}]:
            key = result["subject"], check["kind"], verdict
            if (
                verdict in ("pass", "skipped")
                or check["verdict"] != result["verdict"]
                or key in shown
            ):
                continue
            shown.add(key)
            print("   ", *key, result["case"], result["dtype"], repr(check["message"][-300:]))
    order = ["crash", "timeout", "error", "fail", "inconclusive", "pass", "skipped"]
    worst = collections.Counter(min(found, key=order.index) for found in verdicts.values())
    coarsest = max(
        check["resolution"]
        for result in results
        for check in result["checks"]
        if result["dtype"] == "DTYPE_FLOAT64"
        and check["kind"] == "CHECK_GRADIENT"
        and "autocast" not in result["case"]
    )
    print(
        f"{selector}: {len(results)} results; subjects {dict(worst)}; coarsest float64 resolution {coarsest:.1g}",
        flush=True,
    )


def main(selectors=(*SAMPLES, "models.py", "liger.py", "solvers.py")):
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        for selector in selectors:
            # A few of PyTorch's samples have millions of elements. They count as inconclusive.
            flags = ("--timeout", "3s") if selector in SAMPLES else ()
            run = cli.json(
                "check", *chosen(cli, selector), "--device", "cpu", *flags, cwd=FOLDER, status=None
            )
            report(selector, run["results"])
