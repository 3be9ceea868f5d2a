"""Correct subjects of the kind that people write every day, with their sizes swept."""

import copy
import math

import torch
import torch.nn.functional as F
from gradgate import Call, case
from torch import nn
from torch.autograd.function import once_differentiable

SIZES = {"rows": 6, "cols": 16}


def rowwise(name, function, *others, reference=None, **bounds):
    """Of a matrix, and further inputs each shaped like it ("same") or like one row ("row")."""

    @case(name=name, sizes=SIZES)
    def build(make, rows, cols):
        shapes = [(rows, cols), *((rows, cols) if other == "same" else (cols,) for other in others)]
        return Call(function, [make(shape, **bounds) for shape in shapes], reference=reference)


def fixed(name, function, *shapes, reference=None):
    case(name=name)(
        lambda make: Call(function, [make(shape) for shape in shapes], reference=reference)
    )


def softmax(x):
    shifted = (x - x.amax(-1, keepdim=True).detach()).exp()
    return shifted / shifted.sum(-1, keepdim=True)


def layer_norm(x, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * weight + bias


def gelu(x):
    return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())


def attention(q, k, v):
    future = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)
    return (q @ k.mT / math.sqrt(q.shape[-1])).masked_fill(future, -math.inf).softmax(-1) @ v


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def rotary(x):
    angles = torch.arange(x.shape[0], dtype=torch.float64)[:, None] / 100 ** torch.linspace(
        0, 1, x.shape[1] // 2
    )
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def focal_loss(x):
    log_p = x.log_softmax(-1)[:, 0]
    return (-((1 - log_p.exp()) ** 2) * log_p).mean()


def scan(gates, x):
    state, states = torch.zeros_like(x[0]), []
    for gate, value in zip(gates.sigmoid(), x, strict=True):
        states.append(state := gate * state + (1 - gate) * value)
    return torch.stack(states)


class FusedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        ctx.save_for_backward(wide.softmax(-1))
        return (wide.logsumexp(-1) - wide[:, 0]).mean().to(logits.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx, upstream):
        gradient = ctx.saved_tensors[0].clone()
        gradient[:, 0] -= 1
        return (gradient * upstream / len(gradient)).to(upstream.dtype)


class SwiGlu(torch.autograd.Function):
    """Computes in float32, whatever it is given."""

    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return (F.silu(a.float()) * b.float()).to(a.dtype)

    @staticmethod
    def backward(ctx, upstream):
        a, b, g = (tensor.float() for tensor in (*ctx.saved_tensors, upstream))
        s = a.sigmoid()
        return (g * b * s * (1 + a * (1 - s))).to(upstream.dtype), (g * a * s).to(upstream.dtype)


rowwise("softmax", softmax, reference=lambda x: x.softmax(-1))
rowwise("layer_norm", layer_norm, "row", "row")
rowwise("rms_norm", lambda x, w: F.rms_norm(x, w.shape, w), "row")
rowwise(
    "cross_entropy", FusedCrossEntropy.apply, reference=lambda x: -x.log_softmax(-1)[:, 0].mean()
)
rowwise("swiglu", SwiGlu.apply, "same", reference=lambda a, b: F.silu(a) * b)
rowwise("cosine", F.cosine_similarity, "same")
rowwise("divergence", lambda p, q: (p * (p / q).log()).sum(-1), "same", low=0.01, high=1)
rowwise("attention", attention, "same", "same")
rowwise("rotary", rotary)
fixed("gelu", gelu, (8, 32), reference=lambda x: F.gelu(x, approximate="tanh"))
fixed("mish", lambda x: x * F.softplus(x).tanh(), (8, 32), reference=F.mish)
fixed("snake", lambda x, a: x + (a * x).sin().square() / (a.square() + 1), (8, 16), (16,))
fixed("soft_cap", lambda x: 30 * (x / 30).tanh(), (8, 16))
fixed("huber", lambda x: torch.where(x.abs() < 1, x * x / 2, x.abs() - 0.5).mean(), (8, 16))
fixed("normalise", F.normalize, (8, 3))
fixed("deviation", lambda x: (x.std(-1), x.var(0)), (8, 16))
fixed("product", lambda x: (x.prod(-1), x.cumprod(0)), (4, 5))
fixed("log_sums", lambda x: (x.logsumexp(-1), x.logcumsumexp(-1)), (4, 16))
fixed("distances", torch.cdist, (6, 8), (5, 8))
fixed("angle", torch.atan2, (30,), (30,))
fixed("focal_loss", focal_loss, (8, 10))
fixed(
    "contrastive",
    lambda a, b: F.cross_entropy(F.normalize(a) @ F.normalize(b).T / 0.07, torch.arange(8)),
    (8, 16),
    (8, 16),
)
fixed("scan", scan, (20, 4), (20, 4))
fixed("flash", causal, *[(1, 2, 9, 8)] * 3, reference=attention)
fixed(
    "convolution",
    lambda x, w: F.max_pool2d(F.conv2d(x, w, padding=1).relu(), 2),
    (2, 3, 6, 6),
    (4, 3, 3, 3),
)
fixed(
    "sampling",
    lambda x, grid: F.grid_sample(x, grid.tanh(), align_corners=False),
    (1, 2, 4, 4),
    (1, 3, 3, 2),
)


@case
def module_in_a_closure(make):
    layers = nn.Sequential(nn.Linear(8, 8), nn.GroupNorm(2, 8), nn.SiLU())
    return Call(lambda x: layers(x).square().mean(), (make(4, 8),))


@case
def reference_with_its_own_copy(make):
    module = nn.Linear(4, 3).to(make.dtype)
    weight, bias = module.weight.detach().clone(), module.bias.detach().clone()
    return Call(module, (make(2, 4),), reference=lambda x: x @ weight.T + bias)


@case
def reference_module(make):
    module = nn.GRU(3, 4)
    return Call(module, (make(5, 2, 3),), reference=copy.deepcopy(module))


# PyTorch 2.16 has no TorchScript.
if hasattr(torch.jit, "script"):

    @case
    def scripted(make):
        return Call(torch.jit.script(nn.Sequential(nn.Linear(4, 4), nn.Tanh())), (make(2, 4),))


@case
def residual_network(make):
    def block():
        return nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU()

    return Call(nn.Sequential(*block(), *block(), nn.AdaptiveAvgPool2d(1)), (make(3, 4, 5, 5),))
