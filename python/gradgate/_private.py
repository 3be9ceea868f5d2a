"""Every use of a name that PyTorch does not document. Check each new release against it."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.autograd.graph import _engine_run_backward
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["TorchDispatchMode"]

_torch: Any = torch
_C: Any = torch._C

# Tensors and modules.

version_of: Callable[[torch.Tensor], int] = operator.attrgetter("_version")

# A module's parameters and buffers. A scripted module's are wrappers that act as dictionaries.
members_of: Callable[[torch.nn.Module], tuple[Any, Any]] = operator.attrgetter(
    "_parameters", "_buffers"
)


def owns_memory_alone(tensor: torch.Tensor) -> bool:
    """False also where PyTorch cannot tell, as in a build of 2.6 without CUDA."""
    if not hasattr(_C, "_storage_Use_Count"):
        return False
    storage: Any = tensor.untyped_storage()
    # The two users are `tensor` and `storage`. Memory that PyTorch did not allocate, such as a
    # NumPy array's, is not resizable, and may have owners that it cannot count.
    return bool(_C._storage_Use_Count(storage._cdata) == 2 and storage.resizable())


@contextlib.contextmanager
def new_memory_filled() -> Iterator[None]:
    """In its deterministic mode PyTorch fills new tensors with NaN.

    The public switch also imports the compiler, which takes a second.
    """
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    fills = _C._get_deterministic_fill_uninitialized_memory()
    try:
        _C._set_deterministic_algorithms(True, warn_only=True)
        _C._set_deterministic_fill_uninitialized_memory(True)
        yield
    finally:
        _C._set_deterministic_algorithms(enabled, warn_only=warn_only)
        _C._set_deterministic_fill_uninitialized_memory(fills)


# Reverse mode.

next_node_number: Callable[[], int] = _C._autograd._get_sequence_nr
node_number: Callable[[Any], int] = operator.methodcaller("_sequence_nr")
AccumulateGrad: Any = _C._functions.AccumulateGrad
ErrorNode: Any = _C._functions.Error
PythonNode: Any = _C._FunctionBase


def grad(
    outputs: Sequence[torch.Tensor],
    cotangents: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor],
    retain_graph: bool,
    create_graph: bool,
) -> Sequence[torch.Tensor | None]:
    """torch.autograd.grad with allow_unused, less its 6 µs of validating the arguments."""
    return _engine_run_backward(
        tuple(outputs), tuple(cotangents), retain_graph, create_graph, tuple(inputs), True, False
    )


# Forward mode. The public make_dual imports and scripts decompositions, which takes a second.


def in_dual_level() -> bool:
    return forward_ad._current_level >= 0


def make_dual(primal: torch.Tensor, tangent: torch.Tensor) -> torch.Tensor:
    return torch._make_dual(primal, tangent, 0)


def unpack_dual(dual: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
    primal, tangent = _torch._unpack_dual(dual, 0)
    return primal, tangent


# A layer of torch.func.jvp.
push_jvp_layer: Callable[[], int] = _C._functorch._jvp_increment_nesting
pop_jvp_layer: Callable[[], int] = _C._functorch._jvp_decrement_nesting
unwrap_from_layer: Callable[[torch.Tensor, int], torch.Tensor] = _C._functorch._unwrap_for_grad

# The dispatcher.

# The one dispatch key that PyTorch leaves to a mode of its users'.
MODE_KEY = "TESTING_ONLY_GenericMode"

schema_of: Callable[[Any], Any] = operator.attrgetter("_schema")


def mode_key_included() -> contextlib.AbstractContextManager[None]:
    return _C._IncludeDispatchKeyGuard(_C._dispatch_key_parse(MODE_KEY))  # type: ignore[no-any-return]


def mode_key_excluded() -> contextlib.AbstractContextManager[None]:
    keys = _C.DispatchKeySet(_C._dispatch_key_parse(MODE_KEY))
    return _C._ExcludeDispatchKeyGuard(keys)  # type: ignore[no-any-return]


def operator_names() -> list[str]:
    """Of every overload, as in aten::gelu and aten::add.Tensor."""
    return list(_C._dispatch_get_all_op_names())


def decomposition_table() -> Any:
    # Importing it takes a second, which only those who use it should pay.
    from torch._decomp import decomposition_table

    return decomposition_table


# The recurrent kernels. None of these runs Python code, so torch.compile finds no frame to compile.

forward_ad_level: Callable[[], int] = functools.partial(getattr, forward_ad, "_current_level")
functorch_is_active: Callable[[], bool] = _C._are_functorch_transforms_active
# A wrapper, or a sparse or meta tensor; or any tensor while a dispatch mode is on.
is_subclass_like: Callable[[torch.Tensor], bool] = _C._dispatch_isTensorSubclassLike
is_zero_tensor: Callable[[torch.Tensor], bool] = operator.methodcaller("_is_zerotensor")

# The catalogue.

# The buffer of a fractional pool that holds the random numbers which place its windows.
FRACTIONAL_POOL_SAMPLES = "_random_samples"

_CATALOG_OPERATORS = {
    "log_softmax_backward_data": "_log_softmax_backward_data",
    "prelu_kernel_backward": "_prelu_kernel_backward",
    "softmax_backward_data": "_softmax_backward_data",
    "weight_norm": "_weight_norm",
    "weight_norm_interface": "_weight_norm_interface",
    "weight_norm_interface_backward": "_weight_norm_interface_backward",
}


def catalog_operator(name: str) -> Any:
    """An ATen operator that a decomposition is compared with, or None if this PyTorch lacks it."""
    return getattr(torch.ops.aten, _CATALOG_OPERATORS[name], None)


# The profiler.


def cpu_allocations(work: Callable[[], object]) -> list[int]:
    """The bytes of each block that `work` allocates on the CPU or, negated, frees; in order.

    This is the older of PyTorch's two profilers. The newer one attaches to CUDA, which could slow
    later timings. Empty on a PyTorch that no longer has it.
    """
    if not hasattr(torch.autograd, "_enable_profiler_legacy"):
        return []
    from torch.autograd import profiler_legacy

    profile: Any = profiler_legacy.profile
    _torch.autograd._enable_profiler_legacy(profile(profile_memory=True).config())
    try:
        work()
    finally:
        threads = _torch.autograd._disable_profiler_legacy()
    events = [event for thread in threads for event in thread if event.kind() == "memory_alloc"]
    return [event.cpu_memory_usage() for event in sorted(events, key=lambda e: e.start_us())]
