"""Instances whose derivatives are those that the options of gradcheck ask about."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _autograd, _private
from ._model import FirstCall, Input, Instance, Origin
from ._structure import Tensors, tensors_in


def gradient_of(instance: Instance, given: Any, seed: int, strided: bool) -> Instance | None:
    """From the inputs and the upstream gradients to the gradients. None if there are none."""
    count = len(instance.inputs)
    varied = [i for i, one in enumerate(instance.inputs) if one.tensor.requires_grad]
    tensors = [one.tensor for one in instance.inputs]
    devices = {tensor.device for tensor in tensors if not tensor.is_cpu}
    with torch.random.fork_rng(devices=devices), torch.enable_grad():
        outputs = instance.function([tensor.clone() for tensor in tensors])
    tracked = [k for k, output in enumerate(outputs) if output.requires_grad]
    if not tracked:
        return None
    generator = torch.Generator().manual_seed(seed)
    upstream = [] if given is None else tensors_in(given)
    for output in (outputs[k] for k in tracked) if given is None else ():
        drawn = torch.randn(output.shape, dtype=output.dtype, generator=generator).to(output.device)
        upstream.append(drawn.requires_grad_())
    if len(upstream) != len(tracked):
        raise ValueError(f"grad_outputs has {len(upstream)} tensors, for {len(tracked)} outputs")

    def gradient(tensors: Tensors) -> Tensors:
        # The gradient is wanted even for an input that is being held constant.
        arguments = list(tensors[:count])
        for i in varied:
            if not arguments[i].requires_grad:
                arguments[i].requires_grad_()
        weights = tensors[count:]
        if strided:
            weights = [torch.stack([weight, weight], -1)[..., 0] for weight in weights]
        with torch.enable_grad():
            results = instance.function(arguments)
            inputs = [arguments[i] for i in varied]
            found = _autograd.pull_back([results[k] for k in tracked], weights, inputs, True, True)
        pairs = zip(found, inputs, strict=True)
        return [torch.zeros_like(x) if g is None else g.to_dense() for g, x in pairs]

    names = [f"grad_{instance.inputs[i].name}" for i in varied]
    extra = [
        Input(f"grad_output{k if len(outputs) > 1 else ''}", tensor, Origin.GIVEN)
        for k, tensor in zip(tracked, upstream, strict=True)
    ]
    return Instance(
        instance.inputs + extra, gradient, first_call=lambda: FirstCall(names), is_derivative=True
    )


class _WithBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outputs: Tensors, backward: Callable[..., Any], *_: torch.Tensor) -> Any:
        ctx.rule = backward
        return tuple(output.detach().clone() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> Any:
        return None, None, *ctx.rule(upstream)


def _batch_of_three(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor is in the middle, so that a rule which mixes a batch's members changes it."""
    return torch.stack([tensor * -0.75, tensor, tensor + 1])


def with_batched_backward(instance: Instance) -> Instance:
    def function(tensors: Tensors) -> Tensors:
        outputs = instance.function(tensors)
        tracked = [output for output in outputs if output.requires_grad]
        inputs = [tensor for tensor in tensors if tensor.requires_grad]
        if not tracked:
            return outputs

        def backward(upstream: Tensors) -> list[torch.Tensor | None]:
            batches = [_batch_of_three(gradient) for gradient in upstream]
            found = torch.autograd.grad(
                tracked, inputs, batches, True, allow_unused=True, is_grads_batched=True
            )
            return [None if batch is None else batch[1] for batch in found]

        return list(_WithBackward.apply(tracked, backward, *inputs))

    return dataclasses.replace(instance, function=function, first_call=None)


def with_batched_tangents(instance: Instance) -> Instance:
    def function(tensors: Tensors) -> Tensors:
        pairs = {
            i: forward_ad.unpack_dual(x)  # type: ignore[no-untyped-call]
            for i, x in enumerate(tensors)
            if x.is_floating_point() or x.is_complex()
        }
        tangents = {i: pair.tangent for i, pair in pairs.items() if pair.tangent is not None}
        if not tangents:
            return instance.function(tensors)
        primals = [pairs[i].primal if i in tangents else x for i, x in enumerate(tensors)]

        def push(*along: torch.Tensor) -> tuple[torch.Tensor, ...]:
            duals = list(primals)
            for i, tangent in zip(tangents, along, strict=True):
                duals[i] = forward_ad.make_dual(primals[i], tangent)  # type: ignore[no-untyped-call]
            outputs = [y for y in instance.function(duals) if y.requires_grad]
            found = [forward_ad.unpack_dual(y).tangent for y in outputs]  # type: ignore[no-untyped-call]
            pairs = zip(found, outputs, strict=True)
            return tuple(torch.zeros_like(y) if t is None else t for t, y in pairs)

        pushed = iter(_private.vmap(push)(*map(_batch_of_three, tangents.values())))
        return [
            forward_ad.make_dual(y, next(pushed)[1]) if y.requires_grad else y  # type: ignore[no-untyped-call]
            for y in instance.function(primals)
        ]

    return dataclasses.replace(instance, function=function)
