"""A module, whose parameters are found and checked in train and in eval."""

import gradgate
import torch
from torch import nn


class GatedBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 2 * width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        value, gate = self.project(self.norm(x)).chunk(2, -1)
        update: torch.Tensor = self.dropout(value * gate.sigmoid())
        return x + update


@gradgate.case()
def gated_block(make: gradgate.Make) -> gradgate.Call:
    return gradgate.Call(GatedBlock(16), args=(make(4, 16),))
