"""Short ways to write the subjects of this folder."""

import gradgate
import torch
from gradgate import Call

ROWS = {"rows": 4, "cols": 6}


def fault(check, **options):
    """A case that `check` must fail. The subject is named `check.function`."""
    return lambda builder: gradgate.case(name=f"{check}.{builder.__name__}", **options)(builder)


def custom(forward, backward, jvp=None):
    """An autograd.Function from `forward(*inputs)`, `backward(*upstream, *inputs)` and `jvp(*tangents, *inputs)`."""

    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    methods = {
        "forward": lambda *inputs: forward(*inputs),
        "setup_context": setup_context,
        "backward": lambda ctx, *upstream: backward(*upstream, *ctx.saved_tensors),
    }
    if jvp is not None:
        methods["jvp"] = lambda ctx, *tangents: jvp(*tangents, *ctx.saved_tensors)
    members = {name: staticmethod(method) for name, method in methods.items()}
    return type("Custom", (torch.autograd.Function,), members).apply


def first_order(forward, backward):
    """The same, with a backward that is not itself differentiable."""

    class FirstOrder(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *inputs):
            ctx.save_for_backward(*inputs)
            return forward(*inputs)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, upstream):
            return backward(upstream, *ctx.saved_tensors)

    return FirstOrder.apply


def running_sum(rows):
    """In the rows' own dtype."""
    return sum(rows.unbind())


def elementwise(forward, slope, x, **options):
    """`forward(x)`, whose backward multiplies by `slope(x)`."""
    return Call(custom(forward, lambda g, x: g * slope(x)), (x,), **options)


def sine_with(backward, x, **options):
    """sin(x), whose backward is `backward(right gradient, upstream, x)`."""
    return Call(custom(torch.sin, lambda g, x: backward(g * x.cos(), g, x)), (x,), **options)


def raw(tensor):
    """What a kernel that ignores strides reads from `tensor`."""
    return tensor.as_strided(tensor.shape, torch.empty(tensor.shape).stride())


def zeroed(tensor, index):
    tensor = tensor.clone()
    tensor[index] = 0
    return tensor
