"""Makes a function that was given float64 the same function, computed more exactly."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from . import _dynamo, _private
from ._patching import replaced

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}
_NARROWER = {wide: narrow for narrow, wide in _WIDER.items()}


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)([_mapped(change, item) for item in value])
    return (
        {k: _mapped(change, v) for k, v in value.items()} if type(value) is dict else change(value)
    )


def _cast(types: dict[torch.dtype, torch.dtype], value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.dtype in types:
        return value.to(types[value.dtype])
    return value


def _tensors_widened(values: Any) -> Any:
    return _mapped(lambda value: _cast(_WIDER, value), values)


def _widened(value: Any) -> Any:
    return _WIDER.get(value, value) if isinstance(value, torch.dtype) else _cast(_WIDER, value)


def _has_type(values: Any, types: Any) -> bool:
    if type(values) in (tuple, list):
        return any(_has_type(value, types) for value in values)
    return isinstance(values, torch.Tensor) and values.dtype in types


class _Widening(_private.DispatchMode):  # type: ignore[no-untyped-call]
    """Each operator gets float64 in place of float32. Casts to other types stay as they are."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A bit cast needs the bits of a float32.
        if (
            func is torch.ops.aten.view.dtype
            and args[1].itemsize == 4
            and args[0].dtype in _NARROWER
        ):
            return func(_cast(_NARROWER, args[0]), args[1])
        if getattr(func, "is_view", True):
            return func(*args, **kwargs)
        if _private.schema_of(func).is_mutable:
            # A float32 tensor from outside the call, which must be written to where it is.
            if _has_type(kwargs.get("out", args[0]), _WIDER):
                return func(*_mapped(lambda value: _cast(_NARROWER, value), args), **kwargs)
            return func(args[0], *_tensors_widened(args[1:]), **kwargs)
        # Random numbers depend on their type.
        if torch.Tag.nondeterministic_seeded in func.tags and not _has_type(args, _NARROWER):
            return _tensors_widened(func(*args, **kwargs))
        return _tensors_widened(func(*_mapped(_widened, args), **_mapped(_widened, kwargs)))


@contextlib.contextmanager
def widened() -> Iterator[None]:
    """See Framework::WidenInside in engine/boundary/framework.h."""
    with _dynamo.run_eagerly(), _Widening():  # type: ignore[no-untyped-call]
        yield


_ADDITIONS = frozenset(["add", "add_", "sub", "sub_", "addcmul", "addcmul_"])
# These only move values, or choose among them.
_EXACT = frozenset(
    [
        "clone",
        "cat",
        "stack",
        "neg",
        "abs",
        "relu",
        "where",
        "index",
        "index_select",
        "gather",
        "embedding",
        "flip",
        "roll",
        "repeat",
        "tril",
        "triu",
        "masked_fill",
        "constant_pad_nd",
        "sort",
        "topk",
        "max",
        "min",
        "amax",
        "amin",
        "maximum",
        "minimum",
        "clamp",
        "clamp_min",
        "clamp_max",
        "floor",
        "ceil",
        "round",
        "trunc",
        "sign",
        "sgn",
        "copy_",
        "_unsafe_view",
    ]
)


class _Rounding(_private.DispatchMode):
    """Multiplies each operator's results by 1 + roundoff · r, for a uniform r in (-1, 1)."""

    def __init__(self, roundoff: float, longest_chain: int, seed: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._roundoff, self._longest_chain = roundoff, longest_chain
        self._generator = torch.Generator().manual_seed(seed)
        # How many additions in a row made the tensor at each address.
        self._chains: dict[int, int] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if getattr(func, "is_view", True) or not _has_type(args, _NARROWER):
            return result
        name = func.overloadpacket.__name__
        dense = [t for t in args if type(t) is torch.Tensor and t.layout == torch.strided]
        before = max((self._chains.get(t.data_ptr(), 0) for t in dense), default=0)
        chain = before + 1 if name in _ADDITIONS else 0
        exact = name in _EXACT or name.endswith("_like") or name.startswith("new_")
        for tensor in result if type(result) in (tuple, list) else (result,):
            if type(tensor) is not torch.Tensor or tensor.layout != torch.strided:
                continue
            self._chains[tensor.data_ptr()] = chain
            aliased = any(tensor.data_ptr() == given.data_ptr() for given in dense)
            written = not aliased or any(tensor is given for given in dense)
            if written and tensor.dtype in _NARROWER and not exact and chain <= self._longest_chain:
                self._round(tensor)
        return result

    def _round(self, tensor: torch.Tensor) -> None:
        if tensor.data_ptr() == 0 or 0 in tensor.stride():
            return
        factor = torch.empty(tensor.shape, dtype=torch.float64)
        factor.uniform_(1 - self._roundoff, 1 + self._roundoff, generator=self._generator)
        tensor.mul_(factor.to(tensor.device))


@contextlib.contextmanager
def rounded(roundoff: float, longest_chain: int, seed: int) -> Iterator[None]:
    """See Framework::RoundEachOperator."""
    with _dynamo.run_eagerly(), _Rounding(roundoff, longest_chain, seed):
        yield


def _default_rms_epsilon(like: torch.Tensor) -> float:
    """It depends on the dtype, and how it does depends on the release."""
    small = 2.0**-14
    x = torch.full((1,), small, dtype=like.dtype, device=like.device)
    measured = (small / torch.rms_norm(x, (1,)).item()) ** 2
    candidates = (torch.finfo(like.dtype).eps, torch.finfo(torch.float32).eps)
    return min(candidates, key=lambda epsilon: abs(epsilon + small**2 - measured))


@dataclass
class Types:
    """See InnerTypes."""

    float32: bool = False
    autocast: torch.dtype | None = None
    # In the order in which the call used them.
    limits: list[Any] = field(default_factory=list)
    rms_epsilons: list[float] = field(default_factory=list)

    @property
    def has_constants(self) -> bool:
        return bool(self.limits or self.rms_epsilons)

    @contextlib.contextmanager
    def same_constants(self) -> Iterator[None]:
        limits, epsilons = itertools.cycle(self.limits), itertools.cycle(self.rms_epsilons)
        own_limits, own_norm = torch.finfo, torch.rms_norm

        def finfo(*args: Any, **kwargs: Any) -> Any:
            return next(limits, None) or own_limits(*args, **kwargs)

        def rms_norm(x: torch.Tensor, shape: Any, weight: Any = None, eps: Any = None) -> Any:
            return own_norm(x, shape, weight, next(epsilons, None) if eps is None else eps)

        with replaced(torch, finfo=finfo, rms_norm=rms_norm):
            yield


class _Observing(TorchFunctionMode):
    def __init__(self, types: Types) -> None:
        super().__init__()
        self._types = types

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.is_floating_point():
            self._types.float32 |= result.dtype in _WIDER and _has_type(args, _NARROWER)
            device = result.device.type
            if device != "meta" and torch.is_autocast_enabled(device):
                cast = torch.get_autocast_dtype(device)
                self._types.autocast = cast if result.dtype == cast else self._types.autocast
        return result


def observe(work: Callable[[], object]) -> Types:
    types, own_limits, own_norm = Types(), torch.finfo, torch.rms_norm

    def finfo(*args: Any, **kwargs: Any) -> Any:
        types.limits.append(own_limits(*args, **kwargs))
        return types.limits[-1]

    def rms_norm(x: torch.Tensor, shape: Any, weight: Any = None, eps: Any = None) -> Any:
        if eps is None:
            with replaced(torch, finfo=own_limits, rms_norm=own_norm):
                types.rms_epsilons.append(_default_rms_epsilon(x))
        return own_norm(x, shape, weight, eps)

    with _dynamo.run_eagerly(), replaced(torch, finfo=finfo, rms_norm=rms_norm), _Observing(types):
        work()
    return types
