"""Correct subjects that the checker's own inventions could convict. They are model-written and model-labelled."""

import torch
import torch.nn.functional as F
from gradgate import Call, case
from kit import first_order
from torch import nn
from torch.utils.checkpoint import checkpoint


@case
def checkpointed_module(make):
    block = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 4))
    return Call(lambda x: checkpoint(block, x, use_reentrant=False), (make(5, 4),))


@case
def checkpointed_noise(make):
    def dropout(y):
        return y.sin() * (torch.rand_like(y) > 0.5)

    return Call(lambda x: checkpoint(dropout, x, use_reentrant=False), (make(8, 16),))


@case
def compiled_by_its_author(make):
    function = torch.compile(lambda x, w: (x @ w).tanh() * 2, backend="aot_eager")
    return Call(function, (make(6, 8), make(8, 8)))


def float32_only(name, backward):
    """Its float64 twin is broken, and the case does not say so."""

    @case(name=name)
    def build(make):
        function = first_order(torch.sin, backward) if make.dtype == torch.float32 else torch.sin
        return Call(function, (make(8, 16),))


float32_only("twin_raises", lambda g, x: g * x.cos() * {torch.float32: 1}[x.dtype])
float32_only("twin_gives_nan", lambda g, x: g * x.cos() * (1 if x.itemsize == 4 else torch.nan))
float32_only("twin_is_wrong", lambda g, x: g * x.cos() * (x.itemsize / 4))


@case(sizes={"rows": 6, "cols": 10})
def sort(make, rows, cols):
    return Call(lambda x: x.sort(-1).values, (make(rows, cols),))


@case(dtypes="float32")
def small_offset_on_a_large_position(make):
    def sample(offset):
        place = 8472 + offset
        return 2 * (place - place.floor())

    return Call(sample, (make.tensor([0.999173, 0.3]),))


@case
def padding_row(make):
    embedding = nn.Embedding(10, 4, padding_idx=0, scale_grad_by_freq=True)
    return Call(embedding, (torch.tensor([[3, 7, 3, 0]]),))


@case(sizes={"cols": 8})
def epsilon_of_its_dtype(make, cols):
    return Call(lambda x: x / (x.abs().sum(-1, True) + torch.finfo(x.dtype).eps), (make(4, cols),))


@case
def under_autocast(make):
    layers = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 4))

    def forward(x):
        with torch.autocast(make.device.type, torch.bfloat16):
            return layers(x).float()

    return Call(forward, (make(4, 8),))


@case
def bit_cast(make):
    def halve_exponent(x):
        power = (x.detach().float().view(torch.int32) & 0x7F800000).view(torch.float32)
        return (x.float() / power).to(x.dtype)

    return Call(halve_exponent, (make(12, low=1.1, high=1.9),))


@case
def approximate(make):
    function = first_order(torch.sin, lambda g, x: g * x.cos() * (1 + 5e-4))
    return Call(function, (make(12),), accuracy=1e-3)


@case
def reuses_the_upstream_gradient(make):
    function = first_order(lambda x: 2 * x, lambda g, x: g.contiguous().mul_(2))
    return Call(function, (make(12),), overwrites="grad_output")


class Distillation(nn.Module):
    def __init__(self):
        super().__init__()
        self.student, self.teacher = nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, x):
        with torch.no_grad():
            target = self.teacher(x)
        return F.mse_loss(self.student(x), target)


@case
def teacher(make):
    return Call(Distillation(), (make(5, 4),), stop_gradient=["teacher.*"])
