"""Faults of PyTorch 2.14.1 itself. Each is named `check.op`, for the check that owns it."""

import math

import torch
import torch.nn.functional as F
from gradgate import Call
from kit import fault


@fault("gradient")
def ctc_loss(make):
    def loss(log_probabilities):
        return F.ctc_loss(log_probabilities, torch.tensor([[1]]), [2], [1], reduction="sum")

    return Call(loss, (make.tensor([[[math.log(1 / 3)] * 3]] * 2),))


@fault("gradient")
def hardshrink(make):
    return Call(lambda x: F.hardshrink(x, 0), (make.tensor([0]),))


@fault("precision")
def norm(make):
    return Call(torch.linalg.norm, (make.tensor([3e19, 4e19]),))


@fault("gradient")
def scatter_add(make):
    def scatter(source):
        return source.new_zeros(2, 3).scatter_add(0, torch.tensor([[0, 1]]), source)

    return Call(scatter, (make.tensor([[1, 2, 3], [4, 5, 6]]),))


@fault("forward-mode")
def cholesky_inverse(make):
    return Call(torch.cholesky_inverse, (make.tensor([[1.5, 0], [0.8, 2.2]]),))


@fault("forward-over-forward")
def det(make):
    return Call(torch.linalg.det, (make.tensor([[3, 1], [2, 5]]),))


@fault("forward-over-forward")
def layer_norm(make):
    weight = make.tensor([1, 3], requires_grad=False)
    return Call(lambda x, w: F.layer_norm(x, (2,), w, eps=0.25), (make.tensor([1, 0]), weight))


@fault("second-order")
def sinc(make):
    return Call(torch.sinc, (make.tensor([0]),))
