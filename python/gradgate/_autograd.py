"""Asks autograd for derivatives, in reverse mode and in forward mode."""

from collections.abc import Sequence

import torch
from torch.autograd import forward_ad

from . import _private
from ._structure import Tensors

# None stands for a gradient or tangent that is absent.
Derivatives = Sequence[torch.Tensor | None]


def roots(outputs: Tensors, cotangents: Derivatives) -> tuple[Tensors, Tensors]:
    """The outputs from which backward starts, and their cotangents."""
    used, weights = [], []
    for output, cotangent in zip(outputs, cotangents, strict=True):
        if cotangent is not None and output.requires_grad:
            used.append(output)
            weights.append(cotangent)
    return used, weights


def pull_back(
    outputs: Tensors, cotangents: Derivatives, inputs: Tensors, retain: bool, differentiable: bool
) -> Derivatives:
    outputs, weights = roots(outputs, cotangents)
    if not outputs or not inputs:
        return [None] * len(inputs)
    return _private.grad(outputs, weights, inputs, retain, differentiable)


def pull_back_into_leaves(
    outputs: Tensors, cotangents: Derivatives, leaves: Tensors, retain: bool
) -> Derivatives:
    """The same by Tensor.backward, which re-entrant checkpointing requires."""
    kept = [leaf.grad for leaf in leaves]
    try:
        for leaf in leaves:
            leaf.grad = None
        torch.autograd.backward(*roots(outputs, cotangents), retain_graph=retain)
        return [leaf.grad for leaf in leaves]
    finally:
        for leaf, gradient in zip(leaves, kept, strict=True):
            leaf.grad = gradient


class ForwardMode:
    """The context of one forward-mode call. Only `nestable` ones may lie within one another."""

    def __init__(self, nestable: bool) -> None:
        self._nestable = nestable

    def __enter__(self) -> None:
        self._layer = _private.push_jvp_layer() if self._nestable else 0
        # PyTorch has one level of dual numbers, which nested calls share.
        self._outermost = not _private.in_dual_level()
        if self._outermost:
            forward_ad.enter_dual_level()  # type: ignore[no-untyped-call]

    def __exit__(self, *_: object) -> None:
        if self._outermost:
            forward_ad.exit_dual_level()  # type: ignore[no-untyped-call]
        if self._nestable:
            _private.pop_jvp_layer()

    def duals(self, inputs: Tensors, tangents: Derivatives) -> Tensors:
        return [
            _private.make_dual(value, tangent)
            if tangent is not None
            # Within a layer, only tensors that were made there may be written to.
            else (value.clone() if self._nestable else value)
            for value, tangent in zip(inputs, tangents, strict=True)
        ]

    def split(self, duals: Tensors) -> tuple[Derivatives, Derivatives]:
        """The outputs, and their tangents."""
        pairs = [
            _private.unpack_dual(dual)
            if dual.is_floating_point() or dual.is_complex()
            else (dual, None)
            for dual in duals
        ]
        return [self._unwrapped(p) for p, _ in pairs], [self._unwrapped(t) for _, t in pairs]

    def _unwrapped(self, tensor: torch.Tensor | None) -> torch.Tensor | None:
        if tensor is None or not self._nestable:
            return tensor
        return _private.unwrap_from_layer(tensor, self._layer)
