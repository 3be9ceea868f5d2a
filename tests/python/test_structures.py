"""A property of nested arguments and results: a wrong gradient is found wherever it is."""

import collections
import dataclasses
import random
import types

import gradgate
import pytest
import torch

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Frozen:
    first: object
    second: object


class Slotted:
    __slots__ = ("first", "second")

    def __init__(self, first, second):
        self.first, self.second = first, second


class Cyclic:
    def __init__(self, first, second):
        self.first, self.itself, self.second = first, self, second


def attributes(held):
    return held.first, held.second


def items(held):
    return held["a"], held["b"]


# How to make a holder of two values, and how to get them back.
HOLDERS = [
    (lambda a, b: (a, b), tuple),
    (lambda a, b: [a, b], tuple),
    (lambda a, b: collections.deque([a, b]), tuple),
    (lambda a, b: {"a": a, "b": b}, items),
    (lambda a, b: collections.UserDict(a=a, b=b), items),
    (lambda a, b: collections.defaultdict(list, a=a, b=b), items),
    (lambda a, b: types.MappingProxyType({"a": a, "b": b}), items),
    (lambda a, b: types.SimpleNamespace(first=a, second=b), attributes),
    *((kind, attributes) for kind in (Pair, Frozen, Slotted, Cyclic)),
]


def jagged(x):
    return torch.nested.nested_tensor_from_jagged(x, torch.tensor([0, 1, 2]))


# The same for one matrix.
LEAVES = [
    *[(lambda x: x, lambda x: x)] * 12,
    (torch.Tensor.to_sparse, torch.Tensor.to_dense),
    (torch.Tensor.to_sparse_csr, torch.Tensor.to_dense),
    (jagged, lambda x: x.values()),
    (lambda x: torch.distributions.Normal(x, 1), lambda normal: normal.loc),
]


def structure(chance, count):
    """Functions that pack `count` tensors into a random structure, and that unpack them."""
    if count == 0:
        other = chance.choice([None, "text", 3, [], torch.arange(2)])
        return lambda tensors: other, lambda held: []
    if count == 1 and chance.random() < 0.6:
        wrap, unwrap = chance.choice(LEAVES)
        return lambda tensors: wrap(tensors[0]), lambda held: [unwrap(held)]
    cut = chance.randint(0, count)
    (pack_a, unpack_a), (pack_b, unpack_b) = structure(chance, cut), structure(chance, count - cut)
    hold, parts = chance.choice(HOLDERS)
    return (
        lambda tensors: hold(pack_a(tensors[:cut]), pack_b(tensors[cut:])),
        lambda held: unpack_a(parts(held)[0]) + unpack_b(parts(held)[1]),
    )


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("seed", range(100))
def test_one_wrong_gradient_never_passes(seed):
    chance = random.Random(seed)
    inputs, outputs = chance.randint(1, 4), chance.randint(1, 4)
    (pack, unpack), (pack_result, _) = structure(chance, inputs), structure(chance, outputs)
    source, target = chance.randrange(inputs), chance.randrange(outputs)
    generator = torch.Generator().manual_seed(seed)
    leaves = torch.rand(inputs, 2, 3, dtype=torch.float64, generator=generator) + 1

    def check(error):
        def function(held):
            xs = unpack(held)
            ys = [sum(xs).log() + k for k in range(outputs)]
            ys[target] = ys[target] + error * (xs[source] - xs[source].detach())
            return pack_result(ys)

        argument = pack([leaf.requires_grad_() for leaf in leaves.clone()])
        return gradgate.gradcheck(function, (argument,), masked=True, raise_exception=False)

    assert (check(0), check(1e-3)) == (True, False), seed


def test_each_call_has_its_own_copy_of_what_it_changes():
    def step(x, cache, counts):
        cache.history.append(x)
        counts[0] += 1
        return torch.cat(cache.history) * counts[0]

    cache, counts = types.SimpleNamespace(history=[]), bytearray(1)
    x = torch.ones(3, dtype=torch.float64, requires_grad=True)
    assert gradgate.gradcheck(step, (x, cache, counts))
    assert (cache.history, counts[0]) == ([], 0)
