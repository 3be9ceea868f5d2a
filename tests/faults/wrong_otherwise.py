"""Planted faults that the other checks own."""

import itertools

import gradgate
import torch
import torch.nn.functional as F
from gradgate import Call
from kit import ROWS, custom, elementwise, fault, raw, sine_with
from torch import nn

layout, purity, precision, forward = map(fault, ("layout", "purity", "precision", "forward"))


@layout
def forward_ignores_strides(make):
    return elementwise(lambda x: raw(x).sin(), torch.cos, make(3, 4))


@layout
def saved_input_read_raw(make):
    return elementwise(torch.sin, lambda x: raw(x).cos(), make(3, 4))


@layout
def upstream_read_raw(make):
    return sine_with(lambda right, g, x: raw(g) * x.cos(), make(3, 4))


@layout
def upstream_viewed(make):
    return sine_with(lambda right, g, x: g.view(-1).view(x.shape) * x.cos(), make(3, 4))


@layout
def storage_offset_ignored(make):
    return elementwise(lambda x: x.as_strided(x.shape, x.stride(), 0).sin(), torch.cos, make(5))


@layout
def only_the_inner_stride_checked(make):
    return elementwise(lambda x: (raw(x) if x.stride(-1) == 1 else x).sin(), torch.cos, make(3, 4))


@layout
def stride_zero_upstream(make):
    return sine_with(lambda right, g, x: (raw(g) if 0 in g.stride() else g) * x.cos(), make(3, 4))


@layout
def channels_last_taken_for_contiguous(make):
    def slope(x):
        return (raw(x) if x.is_contiguous(memory_format=torch.channels_last) else x).cos()

    return elementwise(torch.sin, slope, make(2, 3, 2, 2))


@layout
def two_inputs_assumed_alike(make):
    def add(a, b):
        return a + (
            b.as_strided(b.shape, a.stride()) if b.is_contiguous() and a.T.is_contiguous() else b
        )

    return Call(custom(add, lambda g, a, b: (g, g)), (make(3, 4), make(3, 4)))


@purity
def forward_overwrites_its_input(make):
    def double(x):
        y = 2 * x
        x.data.zero_()
        return y

    return elementwise(double, lambda x: 2, make(5))


@purity
def backward_overwrites_upstream(make):
    return Call(custom(lambda x: 2 * x, lambda g, x: g.data.mul_(2)), (make(5),))


@purity
def backward_overwrites_the_input(make):
    return Call(custom(torch.sin, lambda g, x: g * x.data.cos_()), (make(5),))


def sine_keeping(store, gradient):
    """sin(x), which keeps `store(x)` for `gradient(upstream, kept)` where autograd cannot see it."""

    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.kept = store(x)
            return x.sin()

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, g):
            return gradient(g, ctx.kept)

    return Sine.apply


@purity
def saved_tensor_used_up(make):
    return Call(sine_keeping(torch.cos, lambda g, kept: kept.mul_(g).clone()), (make(5),))


@purity
def workspace_shared_between_calls(make):
    workspace = torch.empty(5, dtype=torch.float64)
    return Call(
        sine_keeping(lambda x: workspace.copy_(x.cos()), lambda g, kept: g * kept), (make(5),)
    )


@purity
def workspace_in_a_buffer(make):
    class Sine(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("workspace", torch.zeros(5))

        def forward(self, x):
            return sine_keeping(lambda x: self.workspace.copy_(x.cos()), torch.mul)(x)

    return Call(Sine(), (make(5),))


@purity
def output_buffer_reused(make):
    outputs = {}

    def sine(x):
        return outputs.setdefault(x.dtype, torch.empty_like(x)).copy_(x.sin()).detach()

    return elementwise(sine, torch.cos, make(5))


@purity
def unwritten_memory(make):
    # Right for as long as the stale memory happens to be finite.
    return sine_with(lambda right, g, x: right + 0 * torch.empty_like(x), make(5))


@purity
def race(make):
    calls = itertools.count()
    return sine_with(lambda right, g, x: right * (next(calls) % 3 > 0), make(5))


@precision
def float32_has_a_kernel_of_its_own(make):
    return sine_with(
        lambda right, g, x: right * (1.001 if x.dtype == torch.float32 else 1), make(9)
    )


@precision
def bfloat16_has_a_kernel_of_its_own(make):
    return elementwise(
        lambda x: x.sin() * (1.2 if x.dtype == torch.bfloat16 else 1), torch.cos, make(9)
    )


@precision
def float32_computed_in_half(make):
    return Call(
        lambda x: (x.half() if x.dtype == torch.float32 else x).sin().to(x.dtype), (make(32),)
    )


@precision
def forward_sums_in_bfloat16(make):
    def total(x):
        return sum(x.unbind()) if x.dtype == torch.bfloat16 else x.sum(0)

    return Call(custom(total, lambda g, x: g.expand_as(x)), (make(600, 4, low=0.5, high=1),))


@precision
def backward_sums_in_its_own_dtype(make):
    return Call(
        custom(torch.add, lambda g, x, bias: (g, sum(g.unbind()))), (make(3000, 8), make(8))
    )


@precision
def softplus_overflows(make):
    return elementwise(lambda x: x.exp().log1p(), torch.sigmoid, make(400), reference=F.softplus)


@fault("precision", dtypes=(torch.float64, torch.float16))
def square_overflows_float16(make):
    return Call(lambda x: x * (x.square().mean(-1, keepdim=True) + 1e-3).rsqrt(), (make(4, 32),))


@precision
def variance_in_one_pass(make):
    return Call(
        lambda x: x.square().mean(-1) - x.mean(-1).square(), (make(8, 64, low=999, high=1001),)
    )


@fault("precision", dtypes=torch.bfloat16)
def no_float64_but_a_reference(make):
    return elementwise(torch.sin, lambda x: 0.8 * x.cos(), make(9), reference=torch.sin)


@fault("gradient", dtypes=torch.float32)
def neither_float64_nor_a_reference(make):
    return elementwise(torch.sin, lambda x: 0.99 * x.cos(), make(9))


@forward
def another_gelu(make):
    return Call(lambda x: F.gelu(x, approximate="tanh"), (make(9),), reference=F.gelu)


@forward
def biased_variance(make):
    return Call(lambda x: x.var(-1, correction=0), (make(2, 500),), reference=lambda x: x.var(-1))


@forward
def a_dimension_is_kept(make):
    return Call(lambda x: x.sum(-1, keepdim=True), (make(2, 3),), reference=lambda x: x.sum(-1))


@fault("forward", sizes=ROWS)
def last_column_left_out(make, rows, cols):
    return Call(lambda x: x[:, :256].sum(-1), (make(rows, cols),), reference=lambda x: x.sum(-1))


@forward
def fast_path_for_inference(make):
    return Call(lambda x: x.sigmoid() if x.requires_grad else F.hardsigmoid(x), (make(9),))


@fault("forward-mode")
def tangent_slope(make):
    return Call(custom(torch.sin, lambda g, x: g * x.cos(), lambda t, x: t * x.sin()), (make(5),))


@fault("forward-mode")
def tangent_of_one_input_dropped(make):
    function = custom(torch.mul, lambda g, a, b: (g * b, g * a), lambda s, t, a, b: s * b)
    return Call(function, (make(5), make(5)))


@fault("second-order")
def term_lost_in_double_backward(make):
    return elementwise(lambda x: x**3, lambda x: 3 * x * x.detach(), make(5))


@fault("second-order")
def intermediate_saved_from_forward(make):
    class Sine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x.cos())
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    return Call(Sine.apply, (make(5),))


@fault("second-order")
def forward_over_reverse(make):
    cosine = custom(torch.cos, lambda g, x: -g * x.sin(), lambda t, x: t * x.sin())
    return Call(custom(torch.sin, lambda g, x: g * cosine(x), lambda t, x: t * x.cos()), (make(5),))


@fault("forward-over-forward")
def right_to_first_order_only(make):
    return Call(lambda x: x.detach().sin() + x.detach().cos() * (x - x.detach()), (make(5),))


@fault("forward-over-forward")
def tangent_that_is_not_differentiable(make):
    return Call(
        custom(torch.sin, lambda g, x: g * x.cos(), lambda t, x: t * x.detach().cos()), (make(5),)
    )


@gradgate.case(name="errors.accepted", raises="must be a matrix")
def accepted(make):
    return Call(torch.sin, (make(3),))


@gradgate.case(name="errors.another_message", raises="must be positive")
def another_message(make):
    return Call(torch.mm, (make(2, 3), make(2, 3)))
