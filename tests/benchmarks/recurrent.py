"""gradgate.nn against torch.nn, forward and backward, in turns in one process."""

import itertools
import statistics
import time

import gradgate
import torch

# Sequence, batch, input and hidden. The kernels were tuned on the first five, and not on the odd ones.
SHAPES = [
    (100, 64, 512, 512),
    (100, 8, 128, 128),
    (200, 1, 64, 64),
    (50, 32, 256, 256),
    (35, 20, 200, 650),
    (63, 11, 57, 113),
    (131, 3, 93, 237),
    (13, 87, 275, 51),
    (7, 9, 311, 429),
    (37, 5, 11, 23),
]
LEAST_ROUNDS = 5
SECONDS = 0.5


def in_turns(actions, device):
    """The median time of each."""
    rounds, start = [], time.perf_counter()
    while len(rounds) <= LEAST_ROUNDS or time.perf_counter() < start + SECONDS:
        rounds.append([])
        for action in actions:
            before = time.perf_counter()
            action()
            torch.get_device_module(device).synchronize()
            rounds[-1].append(time.perf_counter() - before)
    return [statistics.median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def training_step(module, x):
    upstream = torch.randn_like(module(x)[0])
    return lambda: torch.autograd.grad(module(x)[0], [x, *module.parameters()], upstream)


def both(name, dtype, shape, device):
    """A training step of ours, one of PyTorch's, and the floating-point operations in either."""
    sequence, batch, *features = shape
    ours, theirs = (
        getattr(nn, name)(*features).to(device, dtype) for nn in (gradgate.nn, torch.nn)
    )
    x = torch.randn(sequence, batch, features[0], dtype=dtype, device=device, requires_grad=True)
    weights = ours.weight_ih_l0.numel() + ours.weight_hh_l0.numel()
    return training_step(ours, x), training_step(theirs, x), 6 * sequence * batch * weights


def against_the_peak():
    """The large LSTM beside the fastest float32 matrix product that PyTorch has."""
    ours, _, flops = both("LSTM", torch.float32, SHAPES[0], "cpu")
    a, b = torch.randn(2, 2048, 2048)
    blocked = a.to_mkldnn(), b.to_mkldnn()
    products = [lambda: a @ b, lambda: torch.nn.functional.linear(*blocked)]
    lstm, *seconds = in_turns([ours, *products], "cpu")
    blas, onednn = (2 * len(a) ** 3 / each / 1e9 for each in seconds)
    rate = flops / lstm / 1e9
    print(
        f"LSTM {rate:.0f} GFLOP/s; matrix product {blas:.0f} (BLAS), {onednn:.0f} (oneDNN): "
        f"{rate / max(blas, onednn):.0%} of the peak"
    )


def table(device, dtypes):
    kinds = list(itertools.product(dtypes, ("RNN", "GRU", "LSTM")))
    print(" " * 20 + "".join(f"{f'{name} f{dtype.itemsize * 8}':>14}" for dtype, name in kinds))
    ratios = []
    for shape in SHAPES:
        print(f"{shape!s:20}", end="")
        for dtype, name in kinds:
            *actions, flops = both(name, dtype, shape, device)
            ours, theirs = in_turns(actions, device)
            ratios.append(theirs / ours)
            print(f"{ratios[-1]:6.2f}x {flops / ours / 1e9:6.0f}", end="", flush=True)
        print()
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


def main():
    for threads in (1, 2):
        torch.set_num_threads(threads)
        print(f"{threads} thread(s): times faster than torch.nn, and GFLOP/s")
        table("cpu", (torch.float32, torch.float64))
        against_the_peak()
