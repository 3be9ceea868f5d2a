"""Finds the tensors in nested arguments and results, and puts others in their places."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence

MAX_DEPTH = 64

Tensors = list[torch.Tensor]
Filler = Callable[[Tensors], Any]
# Told each leaf's name and value. Returns how to fill its place, or None to leave it as it is.
Visitor = Callable[[str, Any], Filler | None]


def _children(value: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(value, tuple | list):
        return list(enumerate(value))
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def _rebuilt(original: Any, changes: dict[Any, Any]) -> Any:
    if isinstance(original, tuple | list):
        items = [changes.get(i, item) for i, item in enumerate(original)]
        return type(original)(*items) if hasattr(original, "_fields") else type(original)(items)
    if isinstance(original, Mapping) and not isinstance(original, MutableMapping):
        return {**original, **changes}
    rebuilt = copy.copy(original)
    for key, item in changes.items():
        if isinstance(original, Mapping):
            rebuilt[key] = item
        else:
            object.__setattr__(rebuilt, key, item)
    return rebuilt


def _too_deep(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"arguments and results may be nested at most {MAX_DEPTH} deep")


def template(name: str, value: Any, visit: Visitor, depth: int = 0) -> Filler | None:
    """How to make a copy of `value` with its leaves filled in; None if it has none to fill."""
    _too_deep(depth)
    children = _children(value)
    if children is None:
        return visit(name, value)
    if isinstance(value, PackedSequence):
        # Its batch sizes must stay on the CPU.
        children = [child for child in children if child[0] != 1]
    fields = getattr(value, "_fields", None)
    fillers = {}
    for key, child in children:
        if filler := template(f"{name}.{fields[key] if fields else key}", child, visit, depth + 1):
            fillers[key] = filler
    if not fillers:
        return None
    return lambda tensors: _rebuilt(value, {key: fill(tensors) for key, fill in fillers.items()})


def tensors_in(value: Any, depth: int = 0) -> Tensors:
    if isinstance(value, torch.Tensor):
        return list(value.unbind()) if value.is_nested else [value]
    _too_deep(depth)
    # This runs in every call of a subject, and most results are a plain tuple.
    items = value if type(value) is tuple else [child for _, child in _children(value) or ()]
    found: Tensors = []
    for item in items:
        found += tensors_in(item, depth + 1)
    return found
