"""PyTorch's default random generators, under the engine's control."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from . import _private

# The operators that fill their first argument with random values. The others are built on these.
_FILLS = ("uniform_", "normal_", "exponential_", "log_normal_", "cauchy_")
_MASK_FILLS = ("float", "Tensor")


@dataclass
class _Narrowing:
    wide: torch.dtype = torch.float64
    narrow: torch.dtype = torch.float64
    factor: float = 1


_now = _Narrowing()


def of_device(device: str) -> torch.Generator:
    torch.cuda.init()  # type: ignore[no-untyped-call]
    index: int | None = torch.device(device).index
    return torch.cuda.default_generators[torch.cuda.current_device() if index is None else index]


def drew_since_seed(generator: torch.Generator, seed: int) -> bool:
    state = generator.get_state()
    return not torch.equal(state, generator.manual_seed(seed).get_state())


def _fill(operator: Any, mask: bool, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    with _private.mode_key_excluded():
        if tensor.dtype not in (_now.wide, _now.wide.to_complex()):
            return operator(tensor, *args, **kwargs)
        narrow = tensor.to(torch.complex64 if tensor.is_complex() else _now.narrow)
        tensor.copy_(operator(narrow, *args, **kwargs))
        return tensor if mask or _now.factor == 1 else tensor.mul_(_now.factor)


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """A GPU's fused dropout draws in another order for each width of element."""
    with _private.mode_key_excluded():
        if x.dtype != _now.wide or train is False:
            return torch.native_dropout(x, p, train)
        _, mask = torch.native_dropout(x.detach().to(_now.narrow), p, train)
        return x * mask * (1 / (1 - p) if p < 1 else 0), mask


@functools.cache
def _register_kernels() -> tuple[torch.library.Library, ...]:
    """Unlike a dispatch mode, these leave every other operator as it is, and as fast."""
    library: Any = torch.library.Library
    others, aten = library("_", "IMPL"), library("aten", "IMPL", _private.MODE_KEY)
    others.fallback(torch.library.fallthrough_kernel, _private.MODE_KEY)
    for name in _FILLS:
        fill = getattr(torch.ops.aten, name).default
        aten.impl(fill, functools.partial(_fill, fill, False))
    for overload in _MASK_FILLS:
        fill = getattr(torch.ops.aten.bernoulli_, overload)
        aten.impl(fill, functools.partial(_fill, fill, True))
    aten.impl("native_dropout", _dropout)
    # The kernels stay registered for as long as these live.
    return others, aten


@contextlib.contextmanager
def drawn_narrowly(wide: torch.dtype, narrow: torch.dtype) -> Iterator[None]:
    """See Framework::DrawNarrowly in engine/boundary/framework.h."""
    _register_kernels()
    _now.wide, _now.narrow = wide, narrow
    with _private.mode_key_included():
        yield


class ScaledDraws:
    """See Framework::ScaleNarrowDraws."""

    def __init__(self, factor: float) -> None:
        self._factor = factor

    def __enter__(self) -> None:
        _now.factor = self._factor

    def __exit__(self, *_: object) -> None:
        _now.factor = 1
