"""Everything that has to hold on a GPU. In the unpacked archive, with the host's own PyTorch:

python -m tests.acceptance [--device cpu]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time

import torch

from tests.benchmarks import recurrent
from tests.faults import corpus
from tests.support.service import ROOT, Gradgate

# A batch for the persistent kernels and one for the stepwise ones, in two stretches of launches.
UNDER_SANITIZER = """
import gradgate, sys, torch
from torch.nn.utils.rnn import pack_sequence
for kind in gradgate.nn.RNN, gradgate.nn.GRU, gradgate.nn.LSTM:
    for dtype in torch.float32, torch.float64:
        for batch in 3, 11:
            where = {"dtype": dtype, "device": sys.argv[1]}
            x = pack_sequence([torch.randn(120 - 9 * b, 5, **where) for b in range(batch)])
            kind(5, 37, bidirectional=True, **where)(x)[0].data.sum().backward()
"""


def check(cli, device, *arguments):
    done = cli.run("check", *arguments, "--device", device, status=None)
    lines = (done.stdout or done.stderr).splitlines()
    print("\n".join(line for line in lines if not line.startswith(("pass", "skipped"))))
    return done.returncode == 0


def planted_faults(cli, device):
    faults, missed = corpus.planted(cli, 0, device)
    correct, wrong = corpus.awkward(cli, 0, device)
    names = [results[0]["subject"] for results in wrong]
    print(f"of {faults} faults, missed {missed}; of {correct} correct, not passed {names}")
    return not missed and not wrong


def sanitizer(device):
    program = [sys.executable, "-c", UNDER_SANITIZER, device]
    if device == "cpu":
        print("a rehearsal: the program runs without compute-sanitizer")
        return subprocess.run(program, cwd=ROOT).returncode == 0
    if not shutil.which("compute-sanitizer"):
        print("compute-sanitizer is not on PATH")
        return False
    # Each tensor in an allocation of its own, so that an overrun shows.
    env = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    sanitize = ["compute-sanitizer", "--error-exitcode=1", "--kernel-name", "kns=gradgate"]
    runs = [
        subprocess.run([*sanitize, "--tool", tool, *program], cwd=ROOT, env=env)
        for tool in ("memcheck", "racecheck", "synccheck")
    ]
    return all(run.returncode == 0 for run in runs)


def timing(device):
    print(
        f"times faster than torch.nn, and GFLOP/s; TF32 in cuDNN: {torch.backends.cudnn.allow_tf32}"
    )
    recurrent.table(device, (torch.float32,))
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    device = parser.parse_args().device
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder, ROOT / "bin/gradgate") as cli:
        cli.env["GRADGATE_PYTHON"] = sys.executable
        for name, part in {
            "rnn.*": lambda: check(cli, device, "rnn.*"),
            "timing": lambda: timing(device),
            "compute-sanitizer": lambda: sanitizer(device),
            "planted faults": lambda: planted_faults(cli, device),
            "catalogue": lambda: check(cli, device, "nn.*"),
        }.items():
            print(f"== {name}", flush=True)
            start = time.monotonic()
            outcomes[name] = part(), time.monotonic() - start
    for name, (passed, seconds) in outcomes.items():
        print(f"{'ok' if passed else 'FAILED':8}{name:20}{seconds:5.0f} s")
    sys.exit(0 if all(passed for passed, _ in outcomes.values()) else 1)


if __name__ == "__main__":
    main()
