"""Faults planted in the backward of PyTorch's own operator samples, and given to the drop-in.

Each is active in one dtype alone, so a float64 twin does not show the fault of a narrow type.
"""

import collections
import functools

import gradgate
import torch
from gradgate import _samples

from tests.benchmarks._halves import half

SIZES = {torch.float64: 1e-5, torch.float32: 1e-3, torch.bfloat16: 0.15}
ELEMENTS = range(4, 2000)


def last_row_only(gradient):
    row = torch.zeros_like(gradient)
    row[-1] = gradient[-1]
    return row


# What is taken from the gradient, times the fault's size.
FAULTS = {
    "a factor": lambda gradient: gradient,
    "a dropped term": lambda gradient: gradient.flatten().roll(1).view_as(gradient),
    "the last row": last_row_only,
}


def planted(call, dtype, fault, changes, x):
    def spoil(gradient):
        if gradient is None or gradient.dtype != dtype or fault is None:
            return gradient
        changes.append(bool(fault(gradient).any()))
        return gradient - SIZES[dtype] * fault(gradient)

    def converted(value):
        return (
            value.detach().to(x.dtype)
            if torch.is_tensor(value) and value.is_floating_point()
            else value
        )

    x = x.clone()
    if x.requires_grad:
        x.register_hook(spoil)
    named = {key: converted(value) for key, value in call.kwargs.items()}
    return call.function(x, *map(converted, call.args[1:]), **named)


def outcome(call, dtype, fault):
    """None if the fault changes nothing, or the sample does not run."""
    changes = []
    x = call.args[0].detach().to(dtype).requires_grad_()
    try:
        gradgate.gradcheck(functools.partial(planted, call, dtype, fault, changes), (x,))
    except gradgate.GradcheckError as error:
        return "inconclusive" if "inconclusive" in str(error).lower() else "fail"
    except Exception:
        return None
    return "pass" if fault is None or any(changes) else None


def main():
    operators, tally = _samples._operators(), collections.defaultdict(collections.Counter)
    for name in half(operators):
        suited = (
            c
            for c in operators[name]()
            if torch.is_tensor(c.args[0]) and c.args[0].numel() in ELEMENTS
        )
        call = next((c for c in suited if c.args[0].requires_grad), None)
        for dtype in SIZES if call else ():
            if outcome(call, dtype, None) != "pass":
                continue
            for kind, fault in FAULTS.items():
                if found := outcome(call, dtype, fault):
                    tally[dtype, kind][found] += 1
    for key, counts in tally.items():
        print(*key, dict(counts))
