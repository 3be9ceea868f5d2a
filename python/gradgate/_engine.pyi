from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from ._model import Case, Request, Subject

version: str

def serve(load: Callable[[str], list[Subject]], torch_version: str) -> NoReturn: ...
def check(
    case: Case, dtype: torch.dtype, device: str, request: Request
) -> tuple[str, str, list[dict[str, Any]]]: ...
def canonical_check(typed: str) -> str: ...
def rnn_stack(
    name: str,
    input: torch.Tensor,
    weights: Sequence[torch.Tensor],
    state: Sequence[torch.Tensor],
    batch_sizes: torch.Tensor | None = None,
    layers: int = 1,
    biases: bool = True,
    bidirectional: bool = False,
    dropout: float = 0.0,
    /,
) -> list[torch.Tensor]: ...
def rnn_forward(context: Any, /, *arguments: Any) -> Any: ...
def rnn_backward(context: Any, /, *upstream: Any) -> Any: ...
