"""JAX functions as PyTorch ones. Arrays cross through DLPack."""

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from ._arguments import Arguments, Filler


def _to_jax(jax: Any, tensor: torch.Tensor) -> Any:
    # JAX takes dense arrays only, and assumes that they never change.
    return jax.dlpack.from_dlpack(tensor.detach().clone(memory_format=torch.contiguous_format))


def _to_torch(array: Any) -> torch.Tensor:
    return from_dlpack(array.block_until_ready()).clone()


def _inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


class _Bridge(torch.autograd.Function):
    """JAX's cotangents are the conjugates of PyTorch's."""

    @staticmethod
    def forward(
        ctx: Any, jax: Any, flat: Callable[..., list[Any]], *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        arrays = [_to_jax(jax, tensor) for tensor in tensors]
        ctx.jax, ctx.varied = jax, [i for i, need in enumerate(ctx.needs_input_grad[2:]) if need]

        def of_varied(*varied: Any) -> list[Any]:
            given = dict(zip(ctx.varied, varied, strict=True))
            return flat([given.get(i, array) for i, array in enumerate(arrays)])

        if not ctx.varied:
            return tuple(map(_to_torch, of_varied()))
        outputs, ctx.pull_back = jax.vjp(of_varied, *(arrays[i] for i in ctx.varied))
        return tuple(map(_to_torch, outputs))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        numpy = importlib.import_module("numpy")
        cotangents = [
            _to_jax(ctx.jax, given.conj())
            if _inexact(given)
            else numpy.zeros(given.shape, ctx.jax.dtypes.float0)
            for given in upstream
        ]
        gradients: list[torch.Tensor | None] = [None] * len(ctx.needs_input_grad)
        for i, gradient in zip(ctx.varied, ctx.pull_back(cotangents), strict=True):
            gradients[2 + i] = _to_torch(gradient).conj()
        return tuple(gradients)


def from_jax(function: Callable[..., Any]) -> Callable[..., tuple[torch.Tensor, ...]]:
    """Takes tensors where `function` takes arrays, and returns the leaves of its result.

    Backward is `jax.vjp`, and so the function's `custom_vjp`. Switches on JAX's 64-bit types.
    """
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)

    @functools.wraps(function, updated=())
    def bridged(*args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        tensors: list[torch.Tensor] = []

        def visit(_: str, value: Any) -> Filler | None:
            if not isinstance(value, torch.Tensor):
                return None
            tensors.append(value)
            return operator.itemgetter(len(tensors) - 1)

        fill = Arguments([("args", args), ("kwargs", kwargs)], visit).fill

        def flat(arrays: list[Any]) -> list[Any]:
            filled_args, filled_kwargs = fill(arrays)
            return list(jax.tree.leaves(function(*filled_args, **filled_kwargs)))

        return _Bridge.apply(jax, flat, *tensors)  # type: ignore[no-any-return]

    return bridged


def adapted(function: Any) -> Any:
    """Wraps what is plainly JAX's: a `custom_vjp`, `custom_jvp` or `jit` function."""
    return (
        from_jax(function)
        if type(function).__module__.split(".")[0] in ("jax", "jaxlib")
        else function
    )
