"""The `make` that a case is given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._graph import graph_nodes
from ._model import Setting
from ._private import version_of


def _symmetric(x: torch.Tensor) -> torch.Tensor:
    return (x + x.mH) / 2


def _positive_definite(x: torch.Tensor) -> torch.Tensor:
    size = x.shape[-1]
    return _symmetric(x @ x.mH) / size + torch.eye(size, dtype=x.dtype, device=x.device)


# Each maps any tensor into the set. The checker varies the tensor beneath, and so never leaves it.
CONSTRAINTS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "symmetric": _symmetric,
    "positive_definite": _positive_definite,
    "probabilities": lambda x: x.softmax(-1),
    "log_probabilities": lambda x: x.log_softmax(-1),
}


@dataclass
class Made:
    tensor: torch.Tensor
    # None for values that the user gave.
    bounds: tuple[float, float] | None = None
    # For a constrained tensor: what is varied, and how the argument is computed from it.
    beneath: torch.Tensor | None = None
    constraint: Callable[[torch.Tensor], torch.Tensor] | None = None
    # The tensor's version when it was made. A case that writes to it since has chosen its values.
    version: int = 0


class Make:
    """Draws seeded tensors of the job's `dtype`, on its `device`."""

    def __init__(self, setting: Setting) -> None:
        self.dtype = setting.dtype
        self.device = torch.device(setting.device)
        self._setting = setting
        self._made: dict[int, Made] = {}

    def __call__(
        self,
        *shape: int | Sequence[int],
        low: float | None = None,
        high: float | None = None,
        requires_grad: bool = True,
        constraint: str | Callable[[torch.Tensor], torch.Tensor] | None = None,
    ) -> torch.Tensor:
        """A tensor that the checker may draw again, within the bounds or the constraint."""
        sizes: Any = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
        tensor, bounds = self._setting.draw(
            sizes, -math.inf if low is None else low, math.inf if high is None else high
        )
        tensor.requires_grad_(requires_grad)
        if constraint is None:
            return self._remember(Made(tensor, bounds))
        if isinstance(constraint, str):
            if constraint not in CONSTRAINTS:
                raise ValueError(
                    f"unknown constraint {constraint!r}; one of {', '.join(CONSTRAINTS)}"
                )
            constraint = CONSTRAINTS[constraint]
        # Bounded, so that no profile of extreme values makes a matrix singular by rounding.
        bounds = (
            (max(bounds[0], -4.0), min(bounds[1], 4.0)) if low is None and high is None else bounds
        )
        return self._remember(Made(constraint(tensor), bounds, tensor, constraint))

    def tensor(self, values: Any, requires_grad: bool = True) -> torch.Tensor:
        """A tensor that is checked at exactly these values."""
        if not isinstance(values, torch.Tensor):
            values = torch.tensor(
                values, dtype=torch.complex128 if self.dtype.is_complex else torch.float64
            )
        return self._remember(
            Made(self._setting.convert(values.detach()).clone().requires_grad_(requires_grad))
        )

    def _remember(self, made: Made) -> torch.Tensor:
        made.version = version_of(made.tensor)
        self._made[id(made.tensor)] = made
        return made.tensor

    def _record(self, tensor: torch.Tensor) -> Made | None:
        made = self._made.get(id(tensor))
        return Made(tensor) if made is not None and made.version != version_of(tensor) else made

    def _derived(self, tensor: torch.Tensor) -> bool:
        """Whether `tensor` was computed from one that was made here."""
        leaves = (getattr(node, "variable", None) for node in graph_nodes([tensor]))
        return id(tensor) in self._made or any(id(leaf) in self._made for leaf in leaves)

    def _adopt(self, tensor: torch.Tensor, keep_real: bool) -> torch.Tensor:
        """A tensor from elsewhere, such as a parameter, in the job's dtype and on its device."""
        if tensor.is_complex() and not self.dtype.is_complex:
            wide = self.dtype == torch.float64
            new = tensor.detach().to(self.device, torch.complex128 if wide else torch.complex64)
        elif tensor.is_floating_point() and self.dtype.is_complex and keep_real:
            new = tensor.detach().to(self.device, self.dtype.to_real())
        elif tensor.is_floating_point() or tensor.is_complex():
            new = self._setting.convert(tensor.detach())
        else:
            return tensor.to(self.device)
        # Keep the very tensor where possible: the function may also close over it.
        same = (new.dtype, new.device) == (tensor.dtype, tensor.device)
        return tensor if same else new.requires_grad_(tensor.requires_grad)
