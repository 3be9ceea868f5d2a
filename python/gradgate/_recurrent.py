"""Connects the fused recurrent kernels to autograd and to PyTorch's dispatcher.

The engine's functions are registered as they are. torch.compile would try to compile a Python
wrapper around one, and warn that it cannot.
"""

import functools
from typing import Any

import torch

from . import _engine

_SCHEMA = (
    "(Tensor input, Tensor[] weights, Tensor[] state, Tensor? batch_sizes=None, int layers=1, "
    "bool biases=True, bool bidirectional=False, float dropout=0.) -> Tensor[]"
)


class FusedRecurrence(torch.autograd.Function):
    """One layer in one direction. The engine applies it: see kernels/rnn/function.h."""

    forward = staticmethod(_engine.rnn_forward)
    backward = staticmethod(_engine.rnn_backward)  # type: ignore[assignment]


# The operators exist for as long as this object does.
_library: Any = torch.library.Library("gradgate", "DEF")  # type: ignore[no-untyped-call]
for _name in ("rnn_tanh", "rnn_relu", "gru", "lstm"):
    _library.define(_name + _SCHEMA)
    _library.impl(_name, functools.partial(_engine.rnn_stack, _name), "CompositeImplicitAutograd")
