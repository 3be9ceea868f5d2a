"""Counts what a call does. Unlike its time, the counts are the same on every run and machine."""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import _dynamo, _private

# For each product, which argument's last dimension is summed over.
_PRODUCTS = {"mm": 0, "bmm": 0, "addmm": 1, "baddbmm": 1}


def _elements(values: Any) -> int:
    if isinstance(values, torch.Tensor):
        return values.numel() if values.layout == torch.strided and not values.is_nested else 0
    return sum(map(_elements, values)) if isinstance(values, tuple | list) else 0


def _multiply_adds(name: str, args: Any, result: Any) -> int:
    if name in _PRODUCTS:
        return _elements(result) * int(args[_PRODUCTS[name]].shape[-1])
    if name.startswith("convolution"):
        source, weight = (args[0], args[2]) if name.endswith("backward") else (result, args[1])
        return _elements(source) * _elements(weight) // max(int(weight.shape[0]), 1)
    if "attention" in name and _elements(args[1]) > 0 and args[1].dim() >= 3:
        # Each query meets each key, though no tensor of that size is made.
        return 4 * _elements(args[0]) * int(args[2].shape[-2])
    return 0


class _Counting(_private.DispatchMode):  # type: ignore[no-untyped-call]
    operators = elements = multiply_adds = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # What follows is not the subject's work.
        profiler = sys.getprofile()
        sys.setprofile(None)
        self.operators += 1
        if not func.is_view:
            self.elements += _elements(args) + _elements(result)
        if func.namespace == "aten":
            self.multiply_adds += _multiply_adds(func.overloadpacket.__name__, args, result)
        sys.setprofile(profiler)
        return result


def count(work: Callable[[], object]) -> tuple[int, int, int, int]:
    """See WorkCount in engine/boundary/framework.h."""
    events, mode, profiler = itertools.count(), _Counting(), sys.getprofile()  # type: ignore[no-untyped-call]
    with _dynamo.run_eagerly(), mode:
        sys.setprofile(lambda *_: next(events))
        try:
            work()
        finally:
            sys.setprofile(profiler)
    # Each function is entered and left.
    return next(events) // 2, mode.operators, mode.elements, mode.multiply_adds
