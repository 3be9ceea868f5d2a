"""One small check, installed, against `import torch` and against gradcheck on the same cases."""

import statistics
import subprocess
import sys
import tempfile
import time

from tests.support.service import ROOT, Gradgate

ROUNDS = 11
# What the check may take beyond `import torch`.
TARGET_SECONDS = 0.2
# The declared sizes only: gradgate also sweeps sizes and value profiles in its time.
PEER = """
import torch
for shape, bias in [((3, 5), False), *((shape, True) for shape in [(3, 5), (5,), (0, 5), (2, 2, 3, 5)])]:
    module = torch.nn.Linear(5, 4, bias=bias).double()
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x, *_: module(x), (x, *module.parameters()))
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "dev", "install", folder], check=True)
        cli = Gradgate(folder, f"{folder}/bin/gradgate")
        commands = {
            "gradgate": lambda: cli.run(
                "check", "nn.Linear", "--dtype", "float64", "--checks", "gradient"
            ),
            "gradcheck": lambda: subprocess.run([sys.executable, "-c", PEER], check=True),
            "import torch": lambda: subprocess.run(
                [sys.executable, "-c", "import torch"], check=True
            ),
        }
        seconds = {name: [] for name in commands}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                start = time.perf_counter()
                command()
                seconds[name].append(time.perf_counter() - start)
    ours, theirs, importing = map(statistics.median, seconds.values())
    print(f"gradgate {ours:.2f} s, gradcheck {theirs:.2f} s, import torch {importing:.2f} s")
    print(f"beyond import torch: {ours - importing:+.2f} s; the target is {TARGET_SECONDS} s")
