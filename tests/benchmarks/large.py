"""One gradient check at real sizes: calls, resolution, memory, and the engine's own share of the time."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from gradgate._gradcheck import examine

from tests.faults.programs import Planted


def draw(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def layer_norm(rows):
    return lambda x, w, b: F.layer_norm(x, (1000,), w, b), [
        draw(rows, 1000),
        draw(1000),
        draw(1000),
    ]


def transformer(_):
    module = torch.nn.TransformerEncoderLayer(256, 4, 1536, dropout=0, batch_first=True).double()
    return lambda x, *_: module(x), [draw(4, 64, 256), *module.parameters()]


SUBJECTS = {
    "layer_norm": layer_norm,
    "gelu": lambda rows: (F.gelu, [draw(rows, 1000)]),
    "mean_square": lambda rows: (lambda x: x.square().mean(), [draw(rows, 1000)]),
    "transformer": transformer,
}


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def timed(action):
    start = time.perf_counter()
    result = action()
    return result, time.perf_counter() - start


def measure(name, rows):
    """Needs a process of its own, for the sake of the memory's high-water mark."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    examine(*SUBJECTS["layer_norm"](2), ["gradient"])
    idle = peak_bytes()
    function, inputs = SUBJECTS[name](rows)

    def backward_seconds():
        y = function(*inputs)
        upstream = torch.ones_like(y)
        return timed(lambda: torch.autograd.grad(y, inputs, upstream))[1]

    backward = min(backward_seconds() for _ in range(3))
    plain = peak_bytes() - idle
    forwards = []

    def clocked(*arguments):
        y, seconds = timed(lambda: function(*arguments))
        forwards.append(seconds)
        return y

    rounds = []
    for _ in range(3):
        forwards.clear()
        (result,), total = timed(lambda: examine(clocked, inputs, ["gradient"]))
        rounds.append((total, sum(forwards) + backward * result["backward_calls"]))
    total, in_calls = min(rounds)
    figures = {
        "verdict": result["verdict"],
        "calls": f"{len(forwards)}+{result['backward_calls']}",
        "resolution": f"{result['resolution']:.0e}",
        "memory": f"{(peak_bytes() - idle) / plain:.1f}x",
        "in calls": f"{in_calls:.3f} s",
        "in engine": f"{total - in_calls:.3f} s",
    }
    if name == "layer_norm":

        def faulty(x, *rest):
            y = function(x, *rest)
            return y + Planted.apply(x, y.detach(), 12345, 54321, 0.01)

        (result,), total = timed(lambda: examine(faulty, inputs, ["gradient"]))
        figures["one wrong entry"] = (
            f"{result['verdict']}, {result['forward_calls']}+{result['backward_calls']} calls, {total:.1f} s"
        )
    print(json.dumps(figures))


def main():
    for name in SUBJECTS:
        for rows in (1000,) if name == "transformer" else (1000, 10_000):
            print(f"{name} {rows * 1000:,}: ", end="", flush=True)
            subprocess.run([sys.executable, "-m", __name__, name, str(rows)], check=True)


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]))
