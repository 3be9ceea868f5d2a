"""Gradients that are cut or rescaled on purpose, so that they are not the derivative."""

import contextlib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import nn

from ._arguments import Arguments
from ._patching import replaced
from ._structure import Tensors, tensors_in


@contextlib.contextmanager
def plain_embeddings(found: set[str]) -> Iterator[None]:
    """Turns off the options that change only an embedding's gradient. Adds them to `found`."""
    own, own_bag = torch.embedding, torch.embedding_bag

    def embedding(
        weight: Any,
        indices: Any,
        padding_idx: int = -1,
        scale_grad_by_freq: bool = False,
        *rest: Any,
        **named: Any,
    ) -> Any:
        if weight.requires_grad:
            found.update(
                ["padding_idx"] * (padding_idx >= 0), ["scale_grad_by_freq"] * scale_grad_by_freq
            )
        return own(weight, indices, -1, False, *rest, **named)

    def embedding_bag(
        weight: Any,
        indices: Any,
        offsets: Any,
        scale_grad_by_freq: bool = False,
        *rest: Any,
        **named: Any,
    ) -> Any:
        if weight.requires_grad and scale_grad_by_freq:
            found.add("scale_grad_by_freq")
        return own_bag(weight, indices, offsets, False, *rest, **named)

    with replaced(torch, embedding=embedding, embedding_bag=embedding_bag):
        yield


def names(pattern: str, name: str) -> bool:
    """`teacher` and `teacher.*` both name that module and all that is in it."""
    return fnmatchcase(f"{name}.", pattern) or any(
        fnmatchcase(name, whole) for whole in (pattern, f"{pattern}.*")
    )


def _with_tensors(result: Any, values: Tensors) -> Any:
    new = dict(zip(map(id, tensors_in(result)), values, strict=True))

    def visit(_: str, value: Any) -> Any:
        return (lambda _: new[id(value)]) if id(value) in new else None

    return Arguments([("", result)], visit).fill([])[0]


@contextlib.contextmanager
def _hooked(modules: list[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with contextlib.ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(hook))
        yield


@contextlib.contextmanager
def outputs_held(
    modules: list[nn.Module], function: Callable[[Tensors], Tensors], tensors: Tensors
) -> Iterator[None]:
    """Meanwhile the modules return what they do in `function(tensors)`, whatever they are given."""
    recorded: list[Tensors] = []

    def record(_: Any, __: Any, result: Any) -> None:
        recorded.append([tensor.detach().clone() for tensor in tensors_in(result)])

    with _hooked(modules, record):
        function(tensors)
    pending = iter(recorded)
    with _hooked(modules, lambda _, __, result: _with_tensors(result, next(pending))):
        yield
