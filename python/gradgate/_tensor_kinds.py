"""Sparse, nested and subclassed tensors, as the dense ones that the engine works with."""

from collections.abc import Callable
from typing import Any

import torch

from . import _private
from ._tracebacks import UnsupportedError

# A sparse result up to this many elements is compared as a dense one, so that it need not list the
# same elements in the same order as its reference's.
_MAX_DENSIFIED = 1 << 22
_ROW_COMPRESSED = (torch.sparse_csr, torch.sparse_bsr)
_SPARSE = (torch.sparse_coo, torch.sparse_csc, torch.sparse_bsc, *_ROW_COMPRESSED)

# Dense tensors, and how to make from others like them a tensor of the original kind.
Parts = tuple[list[torch.Tensor], Callable[..., torch.Tensor]]


def is_plain(value: Any) -> bool:
    return (
        (type(value) is torch.Tensor or type(value) is torch.nn.Parameter)
        and value.layout is torch.strided
        and not value.is_nested
        and not value.is_quantized
        and not value.is_meta
    )


def is_sparse(tensor: torch.Tensor) -> bool:
    return tensor.layout in _SPARSE


def _is_opaque(name: str, tensor: torch.Tensor) -> bool:
    """Whether the tensor's values cannot be read or set. Raises if it has a gradient to check."""
    if not tensor.is_meta and (tensor.is_nested or not _private.has_own_dispatch(tensor)):
        return False
    if tensor.requires_grad:
        kind = "meta tensor" if tensor.is_meta else type(tensor).__name__
        raise UnsupportedError(
            f"`{name}` is a {kind}, whose values gradgate cannot reach. Take and return plain"
            " tensors, and convert them inside the function"
        )
    return True


def dense_results(name: str, tensor: torch.Tensor) -> list[torch.Tensor]:
    if is_plain(tensor):
        return [tensor]
    if _is_opaque(name, tensor):
        return []
    if tensor.is_nested:
        packed = tensor.layout == torch.jagged and _private.jagged_parts(tensor)[1] is None
        return [tensor.values()] if packed else list(tensor.unbind())
    if tensor.is_quantized:
        return [tensor.dequantize()]
    if is_sparse(tensor) and tensor.numel() > _MAX_DENSIFIED:
        return [(tensor.coalesce() if tensor.is_sparse else tensor).values()]
    return [
        tensor.as_subclass(torch.Tensor) if tensor.layout == torch.strided else tensor.to_dense()
    ]


def _sparse_parts(tensor: torch.Tensor) -> Parts:
    shape, layout = tensor.shape, tensor.layout
    if tensor.is_sparse:
        indices, values = _private.coo_parts(tensor)
        coalesced = tensor.is_coalesced()
        return [values], lambda new: torch.sparse_coo_tensor(
            indices.to(new.device), new, shape, is_coalesced=coalesced, check_invariants=False
        )
    rows = layout in _ROW_COMPRESSED
    compressed = tensor.crow_indices() if rows else tensor.ccol_indices()
    plain = tensor.col_indices() if rows else tensor.row_indices()
    return [tensor.values()], lambda new: torch.sparse_compressed_tensor(
        compressed.to(new.device),
        plain.to(new.device),
        new,
        shape,
        layout=layout,
        check_invariants=False,
    )


class _FromValues(torch.autograd.Function):
    """`build(values)`. The backward of PyTorch's sparse constructors has no derivative itself."""

    @staticmethod
    def forward(ctx: Any, values: torch.Tensor, build: Callable[..., torch.Tensor]) -> Any:
        ctx.set_materialize_grads(False)
        ctx.values, ctx.build = values.detach(), build
        return build(values.clone())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> Any:
        if gradient is None:
            return None, None
        return _ToValues.apply(gradient, ctx.values, ctx.build), None


class _ToValues(torch.autograd.Function):
    """The adjoint of _FromValues."""

    @staticmethod
    def forward(
        ctx: Any, gradient: torch.Tensor, like: torch.Tensor, build: Callable[..., torch.Tensor]
    ) -> Any:
        ctx.build, ctx.dense = build, gradient.layout == torch.strided
        with torch.enable_grad():
            values = like.detach().requires_grad_()
            return torch.autograd.grad(build(values), values, gradient)[0].clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        built = _FromValues.apply(gradient, ctx.build)
        return built.to_dense() if ctx.dense else built, None, None


def _nested_parts(tensor: torch.Tensor) -> Parts:
    if tensor.layout != torch.jagged:
        return list(tensor.unbind()), lambda *new: torch.nested.as_nested_tensor(list(new))
    offsets, lengths, ragged = _private.jagged_parts(tensor)
    return [tensor.values()], lambda new: torch.nested.nested_tensor_from_jagged(
        new, offsets.to(new.device), None if lengths is None else lengths.to(new.device), ragged
    )


def _subclass_parts(tensor: torch.Tensor) -> Parts:
    def rebuild(new: torch.Tensor) -> torch.Tensor:
        made = new.as_subclass(type(tensor))
        vars(made).update(vars(tensor))
        return made

    return [tensor.as_subclass(torch.Tensor)], rebuild


def dense_parts(name: str, tensor: torch.Tensor) -> Parts | None:
    """For an argument that is not plain. None if it can only be passed as it is."""
    if tensor.is_quantized or _is_opaque(name, tensor):
        return None
    if tensor.is_nested:
        parts, rebuild = _nested_parts(tensor)
    elif is_sparse(tensor):
        parts, build = _sparse_parts(tensor)

        def rebuild(values: torch.Tensor) -> Any:
            return _FromValues.apply(values, build)

    elif tensor.layout != torch.strided:
        parts, rebuild = [tensor.to_dense()], torch.Tensor.to_mkldnn
    else:
        parts, rebuild = _subclass_parts(tensor)
    return [part.detach().requires_grad_(tensor.requires_grad) for part in parts], rebuild


class _Sparsified(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: torch.Tensor, like: torch.Tensor, listed: torch.Tensor) -> Any:
        ctx.set_materialize_grads(False)
        # Converting the positions, counted from 1, shows where each element goes in any layout.
        positions = torch.arange(1, dense.numel() + 1, device=dense.device).view(dense.shape)
        positions = positions * (listed | (dense != 0))
        if like.is_sparse:
            pattern = positions.to_sparse(like.sparse_dim())
        else:
            blocks = like.values().shape[like.dim() - like.dense_dim() - 1 :][:2]
            blocked = like.layout in (torch.sparse_bsr, torch.sparse_bsc)
            pattern = positions.to_sparse(
                layout=like.layout,
                blocksize=blocks if blocked else None,
                dense_dim=like.dense_dim(),
            )
        (places,), build = _sparse_parts(pattern)
        return build(torch.cat([dense.new_zeros(1), dense.flatten()])[places])

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor | None) -> Any:
        return None if gradient is None else gradient.to_dense(), None, None


def every_element(tensor: torch.Tensor) -> Parts:
    """The same for a sparse tensor whose unlisted elements are variables too."""
    like = tensor.detach()
    (values,), rebuild = _sparse_parts(like)
    listed = rebuild(torch.ones_like(values)).to_dense() != 0
    dense = like.to_dense().requires_grad_(tensor.requires_grad)
    return [dense], lambda new: _Sparsified.apply(new, like, listed)
