"""The gradient check against torch.autograd.gradcheck on PyTorch's module samples, on one thread."""

import contextlib
import functools
import tempfile
import time
from pathlib import Path

import gradgate
import torch

from tests.benchmarks import _pytorch_samples
from tests.support.service import Gradgate


def fewest_calls(function, inputs, raise_exception):
    """What one projection with an error bar calls, and nothing else."""
    for _ in range(5):
        outputs = [output for output in function(*inputs) if output.requires_grad]
    torch.autograd.grad(outputs, inputs, list(map(torch.ones_like, outputs)), allow_unused=True)


CHECKERS = {
    "gradgate.gradcheck": gradgate.gradcheck,
    "fast_mode": functools.partial(torch.autograd.gradcheck, fast_mode=True),
    "gradcheck": torch.autograd.gradcheck,
    "5 + 1 calls": fewest_calls,
}


def main():
    torch.set_num_threads(1)
    seconds = dict.fromkeys(CHECKERS, 0.0)
    samples = list(_pytorch_samples.modules())
    for _, function, inputs in samples:
        for name, check in CHECKERS.items():
            start = time.perf_counter()
            with contextlib.suppress(RuntimeError):
                check(function, tuple(inputs), raise_exception=False)
            seconds[name] += time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        cli.env["OMP_NUM_THREADS"] = "1"
        file = Path(__file__).with_name("_module_db_cases.py")
        start = time.perf_counter()
        cli.run("list", file)
        loaded = time.perf_counter()
        run = cli.json(
            "check",
            file,
            "--dtype",
            "float64",
            "--checks",
            "gradient",
            "--mode",
            "train",
            "--slots",
            1,
            status=None,
        )
        # The others have their samples already, so building them is not counted here either.
        seconds["gradgate check"] = time.perf_counter() - loaded - (loaded - start)
    print(
        f"{len(samples)} samples; through the CLI: {run['verdicts']}, after {loaded - start:.1f} s of loading"
    )
    for name, total in seconds.items():
        print(
            f"{name:20}{total:8.2f} s  {seconds['gradcheck'] / total:6.1f}x gradcheck  {seconds['fast_mode'] / total:5.1f}x fast_mode"
        )
