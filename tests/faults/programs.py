"""Seeded random differentiable programs, and a fault of known size to plant in them."""

import random

import torch
import torch.nn.functional as F
from gradgate._gradcheck import examine

UNARY = [
    torch.sin,
    torch.tanh,
    torch.relu,
    torch.abs,
    F.gelu,
    F.softplus,
    F.dropout,
    lambda x: x.softmax(-1),
    lambda x: x.cumsum(0),
    lambda x: x.flip(-1),
    lambda x: x.sort(-1).values,
    lambda x: F.layer_norm(x, x.shape[-1:]),
    lambda x: x - x.amax(0),
    lambda x: (x.square() + 1).log(),
    lambda x: x.clamp(-1, 1),
    lambda x: 10 * x,
    lambda x: x / 100,
]
BINARY = [
    torch.add,
    torch.mul,
    torch.maximum,
    lambda a, b: a / (b.square() + 1),
    lambda a, b: a @ b.T @ b / b.numel(),
]
ENDINGS = [torch.clone, torch.clone, torch.mean, lambda x: x.sum(0), lambda x: x.logsumexp(-1)]


class Planted(torch.autograd.Function):
    """Zeros like `y`, whose backward adds `size` to d y[output] / d x[input]."""

    @staticmethod
    def forward(ctx, x, y, output, input, size):
        ctx.entry, ctx.shape = (output, input, size), x.shape
        return torch.zeros_like(y)

    @staticmethod
    def backward(ctx, upstream):
        output, input, size = ctx.entry
        gradient = upstream.new_zeros(ctx.shape)
        gradient.view(-1)[input] = size * upstream.flatten()[output]
        return gradient, None, None, None, None


class Program:
    def __init__(self, seed):
        self.seed = seed
        self.random = chance = random.Random(seed)
        shape = chance.randint(3, 40), chance.randint(3, 40)
        generator = torch.Generator().manual_seed(seed)
        self.inputs = [
            torch.randn(shape, dtype=torch.float64, generator=generator, requires_grad=True)
            for _ in range(chance.randint(1, 3))
        ]
        # Each step applies an operator to the last value and, if binary, to any earlier one.
        self.steps = [
            (chance.choice(UNARY), None)
            if chance.random() < 0.6
            else (chance.choice(BINARY), chance.random())
            for _ in range(chance.randint(1, 10))
        ]
        self.ending = chance.choice(ENDINGS)

    def __call__(self, *inputs):
        values = [*inputs, sum(inputs)]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            for operator, earlier in self.steps:
                others = () if earlier is None else (values[int(earlier * len(values))],)
                values.append(operator(values[-1], *others))
        return self.ending(values[-1])

    def check(self, function=None):
        (result,) = examine(function or self, self.inputs, ["gradient"], self.seed)
        return result

    def with_fault(self, resolution):
        """The program with one entry off by `resolution` times the typical one, or None if that is as good as zero."""
        which = self.random.randrange(len(self.inputs))
        y = self(*self.inputs)
        signs = (
            torch.randint(2, (16, *y.shape), generator=torch.Generator().manual_seed(0)) * 2.0 - 1
        )
        rows = [
            torch.autograd.grad(y, self.inputs[which], v.double(), retain_graph=True)[0]
            for v in signs
        ]
        typical = torch.stack(rows).square().mean().sqrt().item()
        if typical < 1e-8 * max(1, y.abs().max().item()):
            return None
        entry = self.random.randrange(y.numel()), self.random.randrange(self.inputs[which].numel())
        size = self.random.choice((-1, 1)) * resolution * typical

        def faulty(*inputs):
            y = self(*inputs)
            return y + Planted.apply(inputs[which], y.detach(), *entry, size)

        return faulty


def trials(seeds):
    """Checks each program as it is, and again with a fault as small as the resolution just stated.

    Returns the seeds of the false alarms and doubts, of the faults planted, and of those missed.
    """
    alarms, planted, missed = [], [], []
    for seed in seeds:
        program = Program(seed)
        clean = program.check()
        if clean["verdict"] != "pass":
            alarms.append(seed)
        elif faulty := program.with_fault(clean["resolution"]):
            planted.append(seed)
            if program.check(faulty)["verdict"] != "fail":
                missed.append(seed)
    return alarms, planted, missed
