"""Runs this folder's subjects through the CLI, and says which came out wrongly."""

from collections import defaultdict
from pathlib import Path

FOLDER = Path(__file__).parent
# One rounding of its phase changes the gradient by more than its size, so that must be no pass.
UNRESOLVED = ("awkward.py::fast_oscillation", "DTYPE_BFLOAT16")


def _results(cli, seed, device, *arguments):
    by_subject = defaultdict(list)
    flags = ("--seed", seed, "--device", device, "--timeout", "10m")
    for result in cli.json("check", *arguments, *flags, cwd=FOLDER, status=None)["results"]:
        by_subject[result["subject"].split("::")[-1]].append(result)
    return by_subject


def failures(cli, files, seed=0, device="cpu"):
    """For each planted fault, the failures of the check that owns it."""
    by_subject = _results(cli, seed, device, *files)
    rare = [
        results[0]["subject"]
        for name, results in by_subject.items()
        if name.startswith("forward-over")
    ]
    by_subject |= _results(cli, seed, device, *rare, "--checks", "all")
    return {
        name: [
            check
            for result in results
            for check in result["checks"]
            if check["kind"] == "CHECK_" + name.split(".")[0].upper().replace("-", "_")
            and check["verdict"] == "VERDICT_FAIL"
        ]
        for name, results in by_subject.items()
    }


def planted(cli, seed, device="cpu"):
    """The number of planted faults, and the names of those missed."""
    found = failures(cli, ["wrong_gradients.py", "wrong_otherwise.py"], seed, device)
    return len(found), [name for name, failed in found.items() if not failed]


def false_passes(cli, seed, device="cpu"):
    """The number of subjects in false_passes.py, and the results of those that were misjudged."""
    expected = {"wrong": "FAIL", "unchecked": "INCONCLUSIVE", "right": "PASS"}
    by_subject = _results(cli, seed, device, "false_passes.py")
    misjudged = []
    for name, results in by_subject.items():
        kind, dtype = name.split(".")[0], "DTYPE_" + name.split("_")[-1].upper()
        named = [r for r in results if r["dtype"] == dtype and kind == "wrong"]
        if {r["verdict"] for r in named or results} != {"VERDICT_" + expected[kind]}:
            misjudged.append(results)
    return len(by_subject), misjudged


def awkward(cli, seed, device="cpu"):
    """The number of correct subjects, and the results of those that did not pass."""
    by_subject = _results(cli, seed, device, "awkward.py", "everyday.py", "false_alarms.py")

    def misjudged(result):
        if (result["subject"], result["dtype"]) == UNRESOLVED:
            return result["verdict"] != "VERDICT_INCONCLUSIVE"
        return result["verdict"] not in ("VERDICT_PASS", "VERDICT_SKIPPED")

    # A dtype may be refused, but not every dtype.
    wrong = [
        results
        for results in by_subject.values()
        if any(map(misjudged, results)) or {r["verdict"] for r in results} == {"VERDICT_SKIPPED"}
    ]
    return len(by_subject), wrong
