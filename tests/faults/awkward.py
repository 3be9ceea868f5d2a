"""Correct subjects that a careless checker would fail, or could not judge."""

import math
import random

import gradgate
import numpy as np
import torch
import torch.nn.functional as F
from gradgate import Call, case
from kit import ROWS, custom, elementwise
from torch import nn
from torch.nn.utils import rnn
from torch.utils.checkpoint import checkpoint


def add(name, build, **options):
    case(name=name, **options)(build)


def drawn(name, function, *shapes, **bounds):
    add(name, lambda make: Call(function, [make(shape, **bounds) for shape in shapes]))


def given(name, function, *values):
    add(name, lambda make: Call(function, [make.tensor(each) for each in values]))


def module(name, build, *shapes):
    add(name, lambda make: Call(build(), [make(shape) for shape in shapes]))


# Its wider twin must be built anew, for the higher orders too.
add("rounds_to_its_dtype", lambda make: Call(lambda x: x.sin().to(make.dtype), (make(4, 6),)))

# Kinks, ties and jumps.
given("relu_at_zero", torch.relu, [-1, 0, 0, 2])
given("all_zeros", lambda x: x.abs().sum(), [0, 0, 0])
given("clamp_on_its_ends", lambda x: x.clamp(-1, 1), [-1, 0.3, 1, 2])
given("max_of_ties", lambda x: (x.max(), x.amax(), x.max(0).values), [1, 3, 3, 3])
given("median_of_ties", torch.median, [2, 2, 2, 1, 3])
given("sorted_ties", lambda x: x.sort().values, [1, 1, 1, 0, 2, 2])
given("pool_of_equals", lambda x: F.max_pool1d(x, 3), [[1, 1, 1, 0, 0, 0]])
given("norm_of_zero", torch.linalg.vector_norm, [0, 0, 0])
given("equal_arguments", torch.maximum, [1, 2, 3], [1, 2, 0])
given("loss_at_its_minimum", F.l1_loss, [1, 2, 3], [1, 2, 4])
given("just_beside_a_kink", torch.abs, [1e-9, -1e-7, 1])
given("steps_on_their_edges", lambda x: x.floor() + x.sign() + x, [0, 1, 2.5])
given("infinite_slope", torch.sqrt, [0, 1, 4])
drawn("rounding", lambda x: (x * 100).round() / 100 + x, (40,))
drawn("top_k", lambda x: x.topk(3, -1), (6, 40))
drawn(
    "relu_network", lambda x, a, b: ((x @ a).relu() @ b).relu().mean(), (16, 24), (24, 24), (24, 8)
)
drawn(
    "routing",
    lambda x, w: x * (x @ w).softmax(-1).gather(1, (x @ w).argmax(1, keepdim=True)),
    (30, 8),
    (8, 4),
)
drawn("shape_from_values", lambda x: x[x > 0].square(), (20,))
drawn("row_maximum", lambda x: x - x.amax(-1, keepdim=True), (8, 64))

# Scales.
drawn("huge_outputs", lambda x: 1e12 * x.sin(), (6,))
drawn("tiny_outputs", lambda x: 1e-12 * x.sin(), (6,))
drawn("large_offset", lambda x: 1e6 + x.sin(), (6,))
drawn("fast_oscillation", lambda x: (1e3 * x).sin(), (6,), low=-1, high=1)
drawn("saturated", torch.tanh, (6,), low=20, high=40)
drawn("near_a_pole", torch.reciprocal, (30,), low=1e-4, high=1)
drawn("near_the_edges", lambda x: x.acos() + x.atanh(), (30,), low=-0.999, high=0.999)
drawn("exponential", torch.exp, (30,))
drawn("unlike_outputs", lambda x: (1e6 * x, 1e-6 * x.square().sum()), (6,))
given("large_inputs", torch.log, [1e9, 3e12, 7e15])
given("beyond_float32", torch.log, [1e100, 1e-100])
given("small_inputs", torch.exp, [1e-15, -3e-14])
given("many_magnitudes", torch.log, [1e-12, 1e-6, 1, 1e6, 1e12])
drawn("long_mean", lambda x: x.square().mean(), (50_000,))
drawn("long_scan", lambda x: x.cumsum(0), (2000,))

# Gradients that are zero, or that cancel.
drawn("constant", lambda x: x - x, (5,))
drawn("probabilities_sum_to_one", lambda x: x.softmax(-1).sum(), (3, 5))
drawn("normalised_sum", lambda x: F.layer_norm(x, (5,)).sum(), (3, 5))
drawn("unused_input", lambda x, y: x.sin(), (3,), (3,))
drawn("cancelling_terms", lambda x: (1 - x.cos(), x - x.tanh(), x.exp() - 1), (20,), low=-1, high=1)
drawn("one_empty_input", lambda x, y: torch.cat([x, y]), (0, 3), (2, 3))
drawn("scalar", torch.sin, ())
module("bias_before_a_norm", lambda: nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)), (8, 4))

# Values that are not finite.
drawn(
    "masked_logits",
    lambda x: x.masked_fill(torch.eye(4, dtype=torch.bool), -math.inf).log_softmax(-1),
    (4, 4),
)
given("infinite_input", lambda x: x.softmax(0), [-math.inf, 0.5, 2])

# Rounding inside.
drawn("float32_inside", lambda x: x.float().softmax(-1).to(x.dtype), (8, 16))
drawn("float32_loss", lambda x: F.cross_entropy(x.float(), torch.arange(6)), (6, 10))
drawn(
    "float32_norm",
    lambda x, w: (
        (x.float() * x.float().square().mean(-1, keepdim=True).add(1e-6).rsqrt()).to(x.dtype) * w
    ),
    (8, 64),
    (64,),
)
add(
    "float32_constant",
    lambda make: elementwise(lambda x: x / 3, lambda x: float(np.float32(1 / 3)), make(9)),
)
add(
    "float32_backward",
    lambda make: elementwise(torch.tanh, lambda x: 1 - x.float().tanh().square(), make(30)),
)
add(
    "only_float32",
    lambda make: Call(nn.Sequential(nn.Linear(6, 6), nn.GELU()), (make(4, 6),)),
    dtypes=torch.float32,
)
add(
    "only_bfloat16",
    lambda make: Call(F.silu, (make(4, 6),), reference=lambda x: x * x.sigmoid()),
    dtypes=torch.bfloat16,
)
add(
    "half", lambda make: Call(nn.LayerNorm(8), (make(4, 8),)), dtypes=(torch.float16, torch.float64)
)

# Randomness and state.
module("dropout", nn.Dropout, (6, 6))
module("random_slopes", nn.RReLU, (20,))
drawn("mask_from_uniforms", lambda x: x * (torch.rand_like(x) > 0.3), (200,))
drawn("reparameterised", lambda mean, scale: mean + scale * torch.randn_like(mean), (8,), (8,))
drawn("gumbel", F.gumbel_softmax, (4, 5))
drawn("python_random", lambda x: x * random.random() * np.random.rand(), (5,))
module("running_statistics", lambda: nn.BatchNorm2d(3, momentum=None), (4, 3, 3, 3))
module("instance_statistics", lambda: nn.InstanceNorm1d(3, track_running_stats=True), (2, 3, 5))


@case
def own_generator(make):
    generator = torch.Generator().manual_seed(1)
    return Call(lambda x: x * torch.rand(5, generator=generator).to(x), (make(5),))


@case
def step_counter(make):
    class Warming(nn.Module):
        def __init__(self):
            super().__init__()
            self.step = 0

        def forward(self, x):
            self.step += 1
            return x.sin() * self.step

    return Call(Warming(), (make(5),))


@case
def constant_drawn_in_the_jobs_dtype(make):
    basis = torch.randn(20, 20, dtype=make.dtype)
    return Call(lambda x: x @ basis, (make(3, 20),))


# Memory.
drawn("in_place", lambda x: x.mul_(2).tanh_(), (5,))
drawn("identity", lambda x: x, (5,))
drawn("views", lambda x: (x.T, x[1:], x[0].expand(3, 4)), (3, 4))
drawn("needs_contiguous", lambda x: x.view(-1).sin(), (3, 4))
add("expanded", lambda make: Call(torch.mul, (make(1, 4).expand(3, 4), make(3, 4))))
add("overlapping", lambda make: Call(torch.sin, (make(8).unfold(0, 4, 2),)))
add("twice", lambda make: Call(torch.mul, [make(4)] * 2))
add(
    "sparse_gradient",
    lambda make: Call(nn.Embedding(5, 3, sparse=True), (torch.tensor([0, 2, 2]),)),
)

# Structure.
drawn(
    "checkpointed", lambda x: checkpoint(lambda x: F.dropout(x).sin(), x, use_reentrant=False), (9,)
)
drawn("reentrant", lambda x: checkpoint(torch.sin, x, use_reentrant=True), (9,))
drawn(
    "gradient_penalty",
    lambda x: torch.autograd.grad(x.sin().sum(), x, create_graph=True)[0].square(),
    (5,),
)
drawn(
    "mixed_results",
    lambda x: {"y": x.sin(), "more": [x.argmax(), x.detach().mean(), "text", None]},
    (5,),
)
drawn("complex_inside", lambda x: torch.fft.fft(x.double()).abs().to(x.dtype), (6,))
add(
    "complex",
    lambda make: Call(
        lambda a, b: (a * b.conj(), a.abs(), a.tanh()), (make(4, low=-1, high=1), make(4))
    ),
    dtypes=(torch.complex128, torch.complex64),
)
add(
    "cholesky",
    lambda make: Call(torch.linalg.cholesky, (make(4, 4, constraint="positive_definite"),)),
)
add("eigenvalues", lambda make: Call(torch.linalg.eigvalsh, (make(4, 4, constraint="symmetric"),)))
add(
    "straight_through",
    lambda make: elementwise(
        torch.round,
        torch.ones_like,
        make(9),
        surrogate_gradient=True,
        reference=lambda x: x + (x.round() - x).detach(),
    ),
)
add("lazy", lambda make: Call(nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()), (make(6, 4),)))
add(
    "packed",
    lambda make: Call(
        nn.LSTM(3, 2), (rnn.pack_sequence([make(2, 3), make(3, 3)], enforce_sorted=False),)
    ),
)
add(
    "swept_norm", lambda make, rows, cols: Call(nn.LayerNorm(cols), (make(rows, cols),)), sizes=ROWS
)
module("transformer", lambda: nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), (2, 4, 8))


@case
def ctc(make):
    log_probabilities = make(5, 1, 3, constraint="log_probabilities")
    return Call(F.ctc_loss, (log_probabilities, torch.tensor([[1, 2]]), [5], [2]))


@case
def shared_parameters(make):
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    second.weight = first.weight
    return Call(nn.Sequential(first, nn.Tanh(), second, first), (make(2, 3),))


@case
def through_numpy(make):
    def on_arrays(function):
        return lambda *tensors: torch.from_numpy(function(*(t.detach().numpy() for t in tensors)))

    return Call(custom(on_arrays(np.sin), on_arrays(lambda g, x: g * np.cos(x))), (make(5),))


@gradgate.case(sizes={"cols": 8})
def refuses_other_sizes(make, cols):
    def pairs(x):
        if cols % 8:
            raise ValueError("cols must be a multiple of 8")
        return x.view(-1, 2).prod(-1)

    return Call(pairs, (make(cols),))


@case
def sums_in_any_order(make):
    shuffle = random.SystemRandom().sample
    return Call(lambda x: sum(shuffle(x.unbind(), len(x))), (make(6, 4),))
