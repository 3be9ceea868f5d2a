"""A hand-written backward. Check it with `gradgate check examples/function.py`."""

from typing import Any

import gradgate
import torch


def plain_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * weight


class FusedNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        scale = (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
        ctx.save_for_backward(x * scale, scale, weight)
        return x * scale * weight

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        unit, scale, weight = ctx.saved_tensors
        scaled = grad * weight
        grad_x = scale * (scaled - unit * (scaled * unit).mean(-1, keepdim=True))
        return grad_x, (grad * unit).sum(0)


@gradgate.case(sizes={"rows": 8, "cols": 64})
def fused_norm(make: gradgate.Make, rows: int, cols: int) -> gradgate.Call:
    return gradgate.Call(FusedNorm.apply, args=(make(rows, cols), make(cols)), reference=plain_norm)
