"""One LSTM as a plain, a TorchScript and a compiled cell, beside the fused kernel.

gradgate bench examples/lstm_cells.py
"""

from collections.abc import Callable

import gradgate
import torch
from torch import Tensor

SIZES = {"sequence": 50, "batch": 8, "hidden": 128}
Cell = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def cell(x: Tensor, h: Tensor, c: Tensor, w_ih: Tensor, w_hh: Tensor) -> tuple[Tensor, Tensor]:
    i, f, g, o = (x @ w_ih.t() + h @ w_hh.t()).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def loop(step: Cell) -> Callable[..., Tensor]:
    def run(x: Tensor, h: Tensor, c: Tensor, w_ih: Tensor, w_hh: Tensor) -> Tensor:
        outputs = []
        for row in x:
            h, c = step(row, h, c, w_ih, w_hh)
            outputs.append(h)
        return torch.stack(outputs)

    return run


def fused(x: Tensor, h: Tensor, c: Tensor, w_ih: Tensor, w_hh: Tensor) -> Tensor:
    output: Tensor = torch.ops.gradgate.lstm(x, [w_ih, w_hh], [h[None], c[None]], biases=False)[0]
    return output


def declare(name: str, lstm: Callable[..., Tensor]) -> None:
    @gradgate.case(name=name, sizes=SIZES)
    def build(make: gradgate.Make, sequence: int, batch: int, hidden: int) -> gradgate.Call:
        state = [make(batch, hidden, low=-1, high=1) for _ in "hc"]
        weights = [make(4 * hidden, hidden, low=-0.1, high=0.1) for _ in "ih"]
        arguments = (make(sequence, batch, hidden), *state, *weights)
        return gradgate.Call(lstm, arguments, reference=loop(cell))


declare("plain", loop(cell))
if hasattr(torch.jit, "script"):  # PyTorch 2.16 has no TorchScript.
    declare("torchscript", loop(torch.jit.script(cell)))
declare("compiled", loop(torch.compile(cell)))
declare("fused", fused)
