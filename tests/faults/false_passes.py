"""Subjects that a checker passes unless it accounts for every tensor, size and error.

Each `wrong.NAME` must fail, and each `unchecked.NAME` must be inconclusive. Both have a twin,
`right.NAME`, which must pass. A name that ends in a dtype is wrong in that one only. The cases are
model-written and model-labelled.
"""

import collections
import time
import types

import torch
import torch.nn.functional as F
from gradgate import Call, case
from kit import custom, first_order, raw, running_sum
from torch import nn


def pair(kind, **options):
    """Declares `builder(make, bad, **sizes)` twice: with `bad` true, and as its mended twin."""

    def declare(builder):
        for prefix, bad in ((kind, True), ("right", False)):
            case(name=f"{prefix}.{builder.__name__}", **options)(
                lambda make, bad=bad, **sizes: builder(make, bad, **sizes)
            )

    return declare


def identity(bad):
    return first_order(torch.clone, lambda g, x: (2 if bad else 1) * g)


def scale(bad):
    return first_order(torch.mul, lambda g, x, w: (g * w, (g * x)[: 128 if bad else None].sum(0)))


# What cannot be judged.


@pair("unchecked")
def mostly_nan(make, bad):
    kept = torch.arange(64)[:, None] < 4
    return Call(lambda x: torch.where(kept, x.sin(), torch.nan if bad else 0), (make(64, 16),))


@pair("unchecked")
def nan_in_a_detached_output(make, bad):
    return Call(lambda x: (x.sin(), x.detach() * (torch.nan if bad else 1)), (make(5),))


@pair("unchecked", sizes={"n": 8})
def nan_at_a_larger_size(make, bad, n):
    return Call(
        lambda x: torch.where((torch.arange(n) < 200) | (not bad), x, torch.nan), (make(n),)
    )


@pair("unchecked")
def nothing_requires_grad(make, bad):
    return Call(identity(bad), (torch.randn(8, 8) if bad else make(8, 8),))


@pair("unchecked")
def returns_a_number(make, bad):
    return Call(lambda x: identity(bad)(x).sum().item() if bad else x.sum(), (make(8),))


@pair("unchecked")
def returns_integers(make, bad):
    return Call(lambda x: x.argmax() if bad else x.max(), (make(8),))


@pair("unchecked")
def empty_input(make, bad):
    return Call(torch.mm, (make(0 if bad else 1, 3), make(3, 2)))


@pair("unchecked")
def surrogate_alone(make, bad):
    def reference(x):
        return x + (x.round() - x).detach()

    function = first_order(torch.round, lambda g, x: g)
    return Call(function, (make(9),), surrogate_gradient=True, reference=None if bad else reference)


@pair("unchecked")
def wrapper_subclass(make, bad):
    from torch.testing._internal.two_tensor import TwoTensor

    x = make(4)
    return Call(torch.sin, (TwoTensor(x.detach(), x.detach()).requires_grad_() if bad else x,))


@pair("unchecked")
def computed_tensor_out_of_reach(make, bad):
    held = {"weight": make(4) * 2}
    if bad:
        return Call(lambda x: x * held["weight"], (make(4),))
    return Call(lambda x, held: x * held["weight"], (make(4), held))


# Where the tensors are.


@pair("wrong")
def inside_an_object(make, bad):
    return Call(lambda x: (x.sin(), types.SimpleNamespace(y=identity(bad)(x))), (make(8),))


@pair("wrong")
def inside_an_argument_with_slots(make, bad):
    class Batch:
        __slots__ = ("queue", "self")

    batch = Batch()
    batch.queue, batch.self = collections.deque([make(4)]), batch
    return Call(lambda x, b: x * identity(bad)(b.self.queue[0]), (make(4), batch))


@pair("wrong")
def inside_distributions(make, bad):
    def widen(x, normal):
        return x.sin(), torch.distributions.Normal(normal.loc, 2 * identity(bad)(normal.scale))

    return Call(widen, (make(3), torch.distributions.Normal(make(3), make(3, low=0.5, high=2))))


@pair("wrong")
def behind_a_cache_that_grows(make, bad):
    def step(x, cache):
        cache.keys.append(identity(bad)(x))
        cache.length += 1
        return torch.cat(cache.keys).sin() * cache.length

    return Call(step, (make(3), types.SimpleNamespace(keys=[], length=0)))


@pair("wrong")
def computed_tensor_in_a_closure(make, bad):
    weight = make(4) / 10
    return Call(lambda x: x * identity(bad)(weight), (make(4),))


@pair("wrong")
def for_a_sparse_input(make, bad):
    return Call(
        lambda a, b: torch.sparse.mm(identity(bad)(a), b), (make(4, 8).to_sparse(), make(8, 3))
    )


@pair("wrong")
def for_a_compressed_input(make, bad):
    matrix = make(4, 8).relu().to_sparse_csr()
    return Call(lambda a, b: identity(bad)(a.to_dense()) @ b, (matrix, make(8, 3)))


@pair("wrong")
def for_a_jagged_input(make, bad):
    offsets = torch.tensor([0, 2, 5])

    def rows(x, w):
        return torch.nested.nested_tensor_from_jagged(identity(bad)(x.values()) * w, x.offsets())

    return Call(rows, (torch.nested.nested_tensor_from_jagged(make(5, 3), offsets), make(3)))


@pair("wrong")
def second_output_detached(make, bad):
    def both(x):
        return x.sin(), x.logsumexp(0)

    return Call(
        lambda x: (x.sin(), (x.detach() if bad else x).logsumexp(0)), (make(5),), reference=both
    )


@pair("wrong")
def raises_without_grad(make, bad):
    def sine(x):
        y = x.sin()
        if bad or y.requires_grad:
            y.register_hook(lambda gradient: None)
        return y

    return Call(sine, (make(5),))


# Sizes.


@pair("wrong", sizes={"rows": 8, "cols": 4096})
def at_a_real_width(make, bad, rows, cols):
    return Call(scale(bad), (make(rows, cols), make(cols)))


@pair("wrong", sizes={"rows": 8, "heads": 8, "width": 128})
def past_a_16_bit_index(make, bad, rows, heads, width):
    if width % 4:
        raise ValueError("width must be a multiple of 4")
    wrapped = first_order(
        torch.clone, lambda g, x: g[torch.arange(rows) % (65536 if bad else rows)]
    )
    return Call(wrapped, (make(rows, heads, width),))


tuned = set()


@pair("wrong", sizes={"rows": 8})
def behind_an_autotuner(make, bad, rows):
    def tune_and_scale(x, w):
        until = time.thread_time() + (0 if len(x) in tuned else 0.3)
        tuned.add(len(x))
        while time.thread_time() < until:
            pass
        return scale(bad)(x, w)

    return Call(tune_and_scale, (make(rows, 64), make(64)))


@pair("wrong", sizes={"n": 8})
def overruns_its_scratch(make, bad, n):
    def sine(x):
        if len(x) > 128 and not bad:
            raise ValueError("at most 128 elements")
        scratch = x.new_zeros(128)
        scratch[: len(x)] = x
        return scratch[: len(x)].sin()

    return Call(sine, (make(n),), reference=torch.sin)


@pair("wrong", sizes={"rows": 8, "cols": 16})
def tail_loop_float32(make, bad, rows, cols):
    def backward(g, x):
        return g * x.cos() * (not bad or x.dtype == torch.float64 or cols > 3)

    return Call(first_order(torch.sin, backward), (make(rows, cols),))


# Values, layouts and errors.


@pair("wrong")
def nan_at_a_kink(make, bad):
    function = first_order(torch.abs, lambda g, x: g * (x / x.abs() if bad else x.sign()))
    return Call(function, (make(8, 16),), reference=torch.abs)


@pair("wrong")
def narrow_sum_behind_an_add_bfloat16(make, bad):
    total = running_sum if bad else lambda rows: rows.sum(0)
    product = first_order(torch.mul, lambda g, x, w: (g * w, total(g * x)))
    return Call(lambda x, w: product(x, 1 + w), (make(2048, 8, low=0.5, high=1), make(8)))


@pair("wrong")
def random_kernel_ignores_strides(make, bad):
    def dropout(x):
        return (raw(x) if bad else x) * (torch.rand_like(x) > 0.5)

    return Call(dropout, (make(8, 16),))


@pair("wrong")
def other_random_slopes(make, bad):
    def reference(x):
        return torch.where(x > 0, x, x * torch.empty_like(x).uniform_(0.1, 0.6 if bad else 0.3))

    return Call(lambda x: F.rrelu(x, 0.1, 0.3, training=True), (make(8, 16),), reference=reference)


@pair("wrong")
def broadcast_path_float64(make, bad):
    return Call(lambda x: x.tanh() * (1.02 if bad and 0 in x.stride() else 1), (make(8, 16),))


@pair("wrong")
def jvp_has_a_bug(make, bad):
    def jvp(tangent, *saved):
        if bad:
            saved[0] = tangent  # Its TypeError says "does not support".
        raise RuntimeError("reverse mode only")

    return Call(custom(torch.sin, lambda g, x: g * x.cos(), jvp), (make(8),))


@pair("wrong")
def sparse_parameter(make, bad):
    class Mixer(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.eye(3).to_sparse())

        def forward(self, x):
            return identity(bad)(self.weight.to_dense()) @ x

    return Call(Mixer(), (make(3, 2),))
