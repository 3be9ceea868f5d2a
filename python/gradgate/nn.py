"""`torch.nn`'s recurrent layers, on gradgate's fused kernels. See docs/recurrent.md."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

from . import _engine, _recurrent  # noqa: F401  (_recurrent registers the operators)

__all__ = ["GRU", "LSTM", "RNN"]


def _reordered(state: Sequence[torch.Tensor], order: torch.Tensor | None) -> list[torch.Tensor]:
    return [part if order is None else part.index_select(1, order) for part in state]


class _Fused(torch.nn.RNNBase):
    def forward(self, input: torch.Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        lstm = self.mode == "LSTM"
        state = [] if hx is None else list(hx) if lstm else [hx]
        if isinstance(input, PackedSequence):
            rows, *state = self._run(
                input.data, _reordered(state, input.sorted_indices), input.batch_sizes
            )
            output: Any = PackedSequence(rows, *input[1:])
            state = _reordered(state, input.unsorted_indices)
        elif input.dim() == 2:
            results = self._run(input.unsqueeze(1), [part.unsqueeze(1) for part in state])
            output, *state = (result.squeeze(1) for result in results)
        elif input.dim() != 3:
            raise ValueError(f"{self.mode}: the input must be 2D or 3D, not {input.dim()}D")
        elif self.batch_first:
            output, *state = self._run(input.transpose(0, 1), state)
            output = output.transpose(0, 1)
        else:
            output, *state = self._run(input, state)
        return output, tuple(state) if lstm else state[0]

    def _run(
        self, x: torch.Tensor, state: list[torch.Tensor], batch_sizes: torch.Tensor | None = None
    ) -> list[torch.Tensor]:
        # By name, since a parametrisation or functional_call may stand in for any of them.
        weights = [getattr(self, name) for name in self._flat_weights_names]
        dropout = self.dropout if self.training else 0.0
        name = self.mode.lower()
        options = self.num_layers, self.bias, self.bidirectional, dropout
        # The dispatcher costs several microseconds, so use it only if the operator must be seen.
        # In a function of its own, torch.compile would compile this test and make it always true.
        if not (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
            or torch.overrides.has_torch_function((x, *weights, *state))
        ):
            return _engine.rnn_stack(name, x, weights, state, batch_sizes, *options)
        operator = getattr(torch.ops.gradgate, name).default
        results: list[torch.Tensor] = operator(x, weights, state, batch_sizes, *options)
        return results


class RNN(_Fused, torch.nn.RNN):
    """As `torch.nn.RNN`."""


class GRU(_Fused, torch.nn.GRU):
    """As `torch.nn.GRU`."""


class LSTM(_Fused, torch.nn.LSTM):
    """As `torch.nn.LSTM`."""
