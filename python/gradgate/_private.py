"""Every use of a name that PyTorch does not document. Check each new release against it."""

import contextlib
import functools
import math
import operator
import os
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch._vmap_internals
from torch.autograd import forward_ad
from torch.autograd.graph import _engine_run_backward
from torch.utils._python_dispatch import TorchDispatchMode

_torch: Any = torch
_C: Any = torch._C

# Tensors and modules.

version_of: Callable[[torch.Tensor], int] = operator.attrgetter("_version")

# A module's parameters and buffers. A scripted module's are wrappers that act as dictionaries.
members_of: Callable[[torch.nn.Module], tuple[Any, Any]] = operator.attrgetter(
    "_parameters", "_buffers"
)


def has_own_dispatch(tensor: torch.Tensor) -> bool:
    """As a DTensor has: its operators are Python code, and it need not have any memory."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def coo_parts(tensor: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The indices and the values, whether or not the tensor is coalesced."""
    return tensor._indices(), tensor._values()


def jagged_parts(tensor: Any) -> tuple[torch.Tensor, torch.Tensor | None, int]:
    """The offsets, the lengths if it has gaps, and which dimension is ragged."""
    return tensor.offsets(), tensor.lengths(), tensor._ragged_idx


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
PythonNode: Any = _C._FunctionBase

# The code that is running while a function takes a gradient itself; and while a custom Function's
# backward or jvp is.
DIFFERENTIATING = (torch.autograd.grad.__code__, torch.autograd.backward.__code__)
RULES = tuple(
    member.__code__
    for name, member in vars(torch.autograd.function.BackwardCFunction).items()
    if name.startswith("apply")
)


def drop_gradient(tensor: torch.Tensor) -> torch.Tensor:
    """An alias of `tensor`, whose backward hands on a gradient that is undefined."""
    dropped: torch.Tensor = _C._functions.UndefinedGrad()(tensor)
    return dropped


def gradient_sizes(node: Any) -> list[int]:
    """The number of elements in each gradient that `node` is handed."""
    return [
        0 if given.is_nested_tensor else math.prod(given.shape) for given in node._input_metadata
    ]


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


# The vmap behind is_grads_batched. Unlike torch.vmap, it takes any custom Function.
vmap: Callable[..., Any] = torch._vmap_internals._vmap

# A layer of torch.func.jvp.
push_jvp_layer: Callable[[], int] = _C._functorch._jvp_increment_nesting
pop_jvp_layer: Callable[[], int] = _C._functorch._jvp_decrement_nesting
unwrap_from_layer: Callable[[torch.Tensor, int], torch.Tensor] = _C._functorch._unwrap_for_grad

# The dispatcher.

# The one dispatch key that PyTorch leaves to a mode of its users'.
MODE_KEY = "TESTING_ONLY_GenericMode"

schema_of: Callable[[Any], Any] = operator.attrgetter("_schema")


class DispatchMode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """One that does not import the compiler, which takes a second. Use _dynamo.run_eagerly."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def calls_custom_operator(frame: types.FrameType) -> bool:
    """Whether `frame` is the call of an operator that is not one of PyTorch's own."""
    called = frame.f_locals.get("self") if frame.f_globals is vars(torch._ops) else None
    name = getattr(called, "_qualified_op_name", None) or getattr(called, "_name", "aten::")
    return not str(name).startswith("aten::")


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


# The compiler. It must have been imported.


def make_dynamo_strict(compilations: int) -> None:
    """Raises the limit on recompiling, and makes each fall-back to eager an error."""
    config = _torch._dynamo.config
    config.cache_size_limit = config.accumulated_cache_size_limit = compilations
    config.suppress_errors = False
    for name in ("fail_on_cache_limit_hit", "fail_on_recompile_limit_hit"):
        if hasattr(config, name):
            setattr(config, name, True)


def dynamo_has_run() -> bool:
    return bool(_torch._dynamo.convert_frame.FRAME_COUNTER)


def compiled_graphs() -> int:
    return int(_torch._dynamo.utils.counters["stats"]["unique_graphs"])


def forget_compiled_graphs() -> None:
    _torch._dynamo.utils.counters.clear()


# Process-wide settings.


def environment() -> dict[bytes, bytes]:
    """A copy of os.environb, made fifty times as quickly."""
    return dict(os.environ._data)  # type: ignore[attr-defined]


def default_device() -> Any:
    """What torch.set_default_device was last given."""
    context = getattr(_torch._GLOBAL_DEVICE_CONTEXT, "device_context", None)
    return getattr(context, "device", None)


_FLAGS = (
    "cudnn_enabled cudnn_benchmark cudnn_deterministic cudnn_allow_tf32 mkldnn_enabled"
    " mkldnn_deterministic cublas_allow_fp16_reduced_precision_reduction"
    " cublas_allow_bf16_reduced_precision_reduction cublas_allow_fp16_accumulation"
    " deterministic_fill_uninitialized_memory"
)
_ATTENTION_KERNELS = ("flash", "mem_efficient", "math", "cudnn")
_FLOAT32_PRECISIONS = [("generic", "all")] + [
    (backend, use) for backend in ("cuda", "mkldnn") for use in ("all", "matmul", "conv", "rnn")
]


def _set_flag(put: Callable[..., object], value: Any) -> None:
    put(*value if isinstance(value, tuple) else (value,))


def backend_flags() -> dict[str, tuple[Callable[[], Any], Callable[[Any], object]]]:
    """How to read and write each flag of torch.backends that this PyTorch has."""
    names = [(f"_get_{flag}", f"_set_{flag}") for flag in _FLAGS.split()]
    names += [(f"_get_{k}_sdp_enabled", f"_set_sdp_use_{k}") for k in _ATTENTION_KERNELS]
    flags = {
        get: (getattr(_C, get), functools.partial(_set_flag, getattr(_C, put)))
        for get, put in names
        if hasattr(_C, get) and hasattr(_C, put)
    }
    for key in _FLOAT32_PRECISIONS if hasattr(_C, "_get_fp32_precision_getter") else ():
        flags[" ".join(key)] = (
            functools.partial(_C._get_fp32_precision_getter, *key),
            functools.partial(_C._set_fp32_precision_setter, *key),
        )
    return dict(flags)


def modes_and_hooks() -> tuple[object, ...]:
    """What users' code may enter or register and never leave, and what cannot be undone."""
    module = _torch.nn.modules.module
    nesting = torch.autocast_increment_nesting()
    torch.autocast_decrement_nesting()
    stance = getattr(sys.modules.get("torch._dynamo.eval_frame"), "_stance", None)
    return (
        nesting,
        torch.is_inference_mode_enabled(),
        _C._len_torch_dispatch_stack(),
        _C._len_torch_function_stack() - (default_device() is not None),
        forward_ad._current_level,
        len(module._global_forward_hooks) + len(module._global_forward_pre_hooks),
        len(module._global_backward_hooks) + len(module._global_backward_pre_hooks),
        getattr(_C._autograd, "_top_saved_tensors_default_hooks", lambda _: None)(True) is None,
        getattr(stance, "stance", "default"),
    )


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


# PyTorch's own tests. Importing their samples takes seconds, and needs the package expecttest.


def _with_flags_unfrozen(infos: Any) -> Any:
    """The import forbids setting torch.backends' flags, as later cases may need to."""
    vars(torch.backends.m)["__allow_nonbracketed_mutation_flag"] = True  # type: ignore[attr-defined, index]
    return infos


def operator_infos() -> Any:
    from torch.testing._internal.common_methods_invocations import op_db

    return _with_flags_unfrozen(op_db)


def module_infos() -> Any:
    from torch.testing._internal.common_modules import module_db

    return _with_flags_unfrozen(module_db)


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
