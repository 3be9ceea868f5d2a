"""The gradient check on every differentiable float64 sample of PyTorch's module_db and op_db."""

import statistics
from collections import Counter, defaultdict

import torch
from gradgate._gradcheck import examine

from tests.benchmarks import _pytorch_samples


def gradcheck_agrees(function, inputs):
    """Whether PyTorch's own exhaustive check, with the generator replayed, fails the sample too."""

    def seeded(*arguments):
        torch.manual_seed(0)
        return function(*arguments)

    return not torch.autograd.gradcheck(
        seeded, inputs, raise_exception=False, check_undefined_grad=False
    )


def survey(samples):
    verdicts, resolutions, others = Counter(), [], defaultdict(list)
    for name, function, inputs in samples:
        try:
            (result,) = examine(function, inputs, ["gradient"])
        except Exception as error:
            result = {"verdict": "forward raises", "message": str(error)}
        if result["verdict"] == "fail" and not gradcheck_agrees(function, inputs):
            result["verdict"] = "FALSE ALARM"
        verdicts[result["verdict"]] += 1
        if result["verdict"] == "pass" and result["resolution"]:
            resolutions.append(result["resolution"])
        elif result["verdict"] not in ("pass", "skipped"):
            others[result["verdict"], name.rsplit("_", 1)[0]].append((name, result["message"]))
    print(
        f"{verdicts.total()} samples: {dict(verdicts)}; median resolution {statistics.median(resolutions):.1e}"
    )
    for (verdict, _), found in sorted(others.items()):
        name, message = found[0]
        print(
            f"  {verdict}: {name} and {len(found) - 1} more: {' '.join(message.split())[-250:]}",
            flush=True,
        )


def main():
    survey(_pytorch_samples.modules())
    survey(_pytorch_samples.operators())
