"""Planted faults that the `gradient` check owns."""

import math

import torch
import torch.nn.functional as F
from gradgate import Call
from kit import ROWS, custom, elementwise, fault, sine_with, zeroed
from torch import nn

wrong = fault("gradient")
tiled = fault("gradient", sizes=ROWS)
complex_only = fault("gradient", dtypes=torch.complex128)

# Formulas.


@wrong
def tanh_slope(make):
    return elementwise(torch.tanh, lambda x: 1 - x.tanh(), make(7))


@wrong
def constant_off_by_a_millionth(make):
    return elementwise(torch.sin, lambda x: 1.000001 * x.cos(), make(7))


@wrong
def gelu_with_the_other_gelus_slope(make):
    approximate = torch.func.grad(lambda x: F.gelu(x, approximate="tanh").sum())
    return elementwise(F.gelu, approximate, make(9))


@wrong
def second_argument(make):
    return Call(custom(torch.div, lambda g, a, b: (g / b, g * a / b**2)), (make(5), make(5, low=1)))


@wrong
def transposed_product(make):
    return Call(custom(torch.mm, lambda g, a, b: (g @ b, a.T @ g)), (make(4, 4), make(4, 4)))


@wrong
def softmax_without_its_sum(make):
    return elementwise(
        lambda x: x.softmax(-1), lambda x: x.softmax(-1) * (1 - x.softmax(-1)), make(3, 5)
    )


@wrong
def epsilon_forgotten(make):
    def norm(x, eps):
        return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()

    def backward(g, x):
        return torch.func.vjp(lambda x: norm(x, 0), x)[1](g)

    return Call(custom(lambda x: norm(x, 1e-5), backward), (make(3, 8),))


@wrong
def broadcast_not_reduced(make):
    return Call(custom(torch.add, lambda g, x, bias: (g, g[0])), (make(3, 4), make(4)))


@wrong
def repeated_indices_not_summed(make):
    index = torch.tensor([0, 2, 2, 1])
    function = custom(lambda x: x[index], lambda g, x: torch.zeros_like(x).index_put((index,), g))
    return Call(function, (make(3, 2),))


@wrong
def small_tensor_beside_a_large_one(make):
    function = custom(lambda a, b: 1e5 * a + 1e-4 * b, lambda g, a, b: (1e5 * g, 2e-4 * g))
    return Call(function, (make(500), make(500)))


@wrong
def small_output_beside_a_large_one(make):
    function = custom(lambda x: (1e4 * x, 1e-4 * x.sum()), lambda g, h, x: 1e4 * g + 1.5e-4 * h)
    return Call(function, (make(50),))


@wrong
def one_entry_of_many(make):
    return sine_with(
        lambda right, g, x: right.index_add(0, torch.tensor([4321]), 1e-3 * g[[77]]), make(20_000)
    )


@wrong
def one_percent_behind_a_float32_cast(make):
    return elementwise(lambda x: x.float().sin().to(x.dtype), lambda x: 1.01 * x.cos(), make(6, 6))


@wrong
def detached_branch(make):
    return Call(lambda x: x * x.sigmoid().detach(), (make(6),))


@wrong
def undeclared_straight_through(make):
    return Call(lambda x: x + (x.round() - x).detach(), (make(6),))


@wrong
def surrogate_unlike_its_reference(make):
    return elementwise(
        torch.round,
        lambda x: x.abs() < 1,
        make(12),
        surrogate_gradient=True,
        reference=lambda x: x + (x.round() - x).detach(),
    )


@wrong
def scale_forgotten_while_it_is_one(make):
    class Scale(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(4))

        def forward(self, x):
            return custom(torch.mul, lambda g, x, w: (g, (g * x).sum(0)))(x, self.weight)

    return Call(Scale(), (make(3, 4),))


@wrong
def tensor_in_a_closure(make):
    weight = make(4)
    return Call(lambda x: custom(torch.mul, lambda g, x, w: (g * w, g * w))(x, weight), (make(4),))


@wrong
def behind_a_relu_network(make):
    first, second = make(32, 32), make(32, 32)
    leaky = custom(torch.relu, lambda g, x: g * ((x > 0) + 1e-3))
    return Call(lambda x, a, b: (leaky(x @ a) @ b).relu(), (make(8, 32), first, second))


@complex_only
def missing_conjugate(make):
    return elementwise(torch.exp, torch.exp, make(5))


@complex_only
def conjugate_in_abs(make):
    return elementwise(torch.abs, lambda z: z.sgn().conj(), make(5))


@wrong
def backward_raises(make):
    return sine_with(lambda right, g, x: right.reshape(7), make(2, 3))


@wrong
def garbage_for_an_empty_batch(make):
    function = custom(
        torch.mm, lambda g, x, w: (g @ w.T, x.T @ g if len(x) else torch.ones_like(w))
    )
    return Call(function, (make(0, 3), make(3, 2)))


# The upstream gradient.


@wrong
def upstream_ignored(make):
    return Call(custom(lambda x: x.square().sum(), lambda g, x: 2 * x), (make(5),))


@wrong
def upstream_read_at_its_first_element(make):
    return sine_with(lambda right, g, x: g.flatten()[0] * x.cos(), make(2, 3))


@wrong
def upstream_clipped(make):
    return sine_with(lambda right, g, x: g.clamp(-1, 1) * x.cos(), make(5))


@wrong
def upstream_loses_its_sign(make):
    return sine_with(lambda right, g, x: g.abs() * x.cos(), make(30))


@wrong
def second_output_dropped(make):
    return Call(
        custom(lambda x: (x.sin(), x.logsumexp(0)), lambda g, h, x: g * x.cos()), (make(5),)
    )


# Sizes.


@tiled
def last_partial_tile(make, rows, cols):
    def backward(right, g, x):
        return zeroed(right, slice(rows // 128 * 128, None)) if rows > 128 else right

    return sine_with(backward, make(rows, cols))


@tiled
def reduction_stops_at_a_block(make, rows, cols):
    function = custom(torch.mul, lambda g, x, w: (g * w, (g * x)[:1024].sum(0)))
    return Call(function, (make(rows, cols), make(cols)))


@tiled
def another_kernel_above_a_size(make, rows, cols):
    return sine_with(
        lambda right, g, x: right * (0.999 if x.numel() > 50_000 else 1), make(rows, cols)
    )


@tiled
def vector_path_for_whole_tiles(make, rows, cols):
    return sine_with(
        lambda right, g, x: right.roll(1, -1) if cols % 16 == 0 else right, make(rows, cols)
    )


@tiled
def squeezed_single_row(make, rows, cols):
    return Call(
        custom(torch.add, lambda g, x, b: (g, g.squeeze().sum(0).expand(cols))),
        (make(rows, cols), make(cols)),
    )


@tiled
def corner_tile(make, rows, cols):
    return sine_with(
        lambda right, g, x: zeroed(right, (slice(32, None), slice(32, None))), make(rows, cols)
    )


# Values.


@wrong
def nan_at_zero(make):
    return elementwise(torch.square, lambda x: 2 * x.square() / x, make(8))


@wrong
def product_with_a_zero(make):
    return elementwise(torch.prod, lambda x: (x.prod() / x).nan_to_num(0), make(3))


@wrong
def mask_that_drops_zero(make):
    return elementwise(F.elu, lambda x: (x > 0) + (x < 0) * x.clamp(max=0).exp(), make(8))


@wrong
def wrong_at_zero_among_real_kinks(make):
    identity = custom(torch.clone, lambda g, x: g * (x != 0))
    return Call(lambda a, b: (identity(a), b.relu()), (make(8), make(8)))


@wrong
def nan_on_a_bound(make):
    return elementwise(
        lambda p: (1 - p) ** 2, lambda p: -2 * (1 - p) ** 2 / (1 - p), make(40, low=0, high=1)
    )


@wrong
def overflow_at_wide_magnitudes(make):
    return elementwise(torch.sigmoid, lambda x: (-x).exp() / (1 + (-x).exp()) ** 2, make(400))


@wrong
def slope_clamped_far_out(make):
    return elementwise(torch.square, lambda x: 2 * x.clamp(-20, 20), make(16))


@wrong
def series_for_small_values(make):
    return elementwise(torch.expm1, lambda x: torch.where(x.abs() < 1e-3, 0.5, x.exp()), make(16))


@wrong
def where_hides_a_nan(make):
    return Call(lambda x: torch.where(x > 0, x.sqrt(), 0), (make(24),))


@wrong
def outside_the_slopes_of_a_kink(make):
    return elementwise(torch.relu, lambda x: (x > 0) + 2 * (x == 0), make.tensor([-1, 0, 2]))


@wrong
def each_tie_gets_it_all(make):
    return elementwise(torch.max, lambda x: x == x.max(), make.tensor([1, 3, 3, 2]))


@wrong
def at_one_given_value(make):
    return elementwise(torch.sin, lambda x: x.cos() * (x != math.pi), make.tensor([1, math.pi]))


# Modes and randomness.


@wrong
def only_in_eval(make):
    class Scaled(nn.Module):
        def forward(self, x):
            factor = 2 if self.training else 1
            return custom(lambda x: factor * x, lambda g, x: 2 * g)(x)

    return Call(Scaled(), (make(5),))


@wrong
def dropout_mask_redrawn(make):
    return elementwise(F.dropout, lambda x: F.dropout(torch.ones_like(x)), make(32))


@wrong
def dropout_scale_forgotten(make):
    class Dropout(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mask = torch.rand_like(x) > 0.1
            return x * ctx.mask / 0.9

        @staticmethod
        def backward(ctx, g):
            return g * ctx.mask

    return Call(Dropout.apply, (make(16),))
