"""Connects the fused recurrent kernels to autograd and to PyTorch's dispatcher."""

import functools

import torch

from . import _engine

_SCHEMA = (
    "(Tensor input, Tensor[] weights, Tensor[] state, Tensor? batch_sizes=None, int layers=1, "
    "bool biases=True, bool bidirectional=False, float dropout=0.) -> Tensor[]"
)


class FusedRecurrence(torch.autograd.Function):
    """One layer in one direction. The engine applies it: see kernels/rnn/function.h."""

    forward = staticmethod(_engine.rnn_forward)
    backward = staticmethod(_engine.rnn_backward)


def _operator(
    name: str,
    input: torch.Tensor,
    weights: list[torch.Tensor],
    state: list[torch.Tensor],
    batch_sizes: torch.Tensor | None = None,
    layers: int = 1,
    biases: bool = True,
    bidirectional: bool = False,
    dropout: float = 0.0,
) -> list[torch.Tensor]:
    # The dispatcher leaves out the last arguments if they have their default values.
    return _engine.rnn_stack(
        name, input, weights, state, batch_sizes, layers, biases, bidirectional, dropout
    )


# The operators exist for as long as this object does.
_library = torch.library.Library("gradgate", "DEF")
for _name in ("rnn_tanh", "rnn_relu", "gru", "lstm"):
    _library.define(_name + _SCHEMA)
    _library.impl(_name, functools.partial(_operator, _name), "CompositeImplicitAutograd")
