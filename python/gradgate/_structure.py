"""What an object holds, and the tensors in a call's result."""

import enum
import logging
import types
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from . import _tensor_kinds

MAX_DEPTH = 64

Tensors = list[torch.Tensor]

SCALARS = frozenset([bool, int, float, complex, str, bytes, type(None)])
# These belong to the program, not to one call, so nothing is looked for inside them.
_OPAQUE = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.MethodType,
    enum.Enum,
    logging.Logger,
    torch.nn.Module,
    torch.Tensor,
)
COLLECTIONS = (tuple, list, deque, set, frozenset)
_ITERATORS = (types.GeneratorType, map, zip, filter)


class Attribute(str):
    """The key of an attribute. Any other key is that of an item."""

    __slots__ = ()


def _attributes(value: Any) -> dict[str, Any]:
    found = dict(getattr(value, "__dict__", ()))
    for owner in type(value).__mro__:
        for name, member in vars(owner).items() if "__slots__" in vars(owner) else ():
            if type(member) is types.MemberDescriptorType and hasattr(value, name):
                found[name] = getattr(value, name)
    return found


def children(value: Any) -> list[tuple[Any, Any]] | None:
    """The items and attributes of `value`, by key. None if it can hold neither."""
    kind = type(value)
    if kind is tuple or kind is list:
        return list(enumerate(value))
    if kind in SCALARS or isinstance(value, _OPAQUE):
        return None
    attributes = _attributes(value)
    items: list[tuple[Any, Any]] = []
    if isinstance(value, COLLECTIONS):
        items = list(enumerate(value))
    # Any other mapping keeps its items in its attributes.
    elif isinstance(value, dict) or (isinstance(value, Mapping) and not attributes):
        items = list(value.items())
    elif not attributes and not hasattr(value, "__dict__"):
        return None
    return items + [(Attribute(name), child) for name, child in attributes.items()]


def child_name(name: str, holder: Any, key: Any) -> str:
    fields = getattr(type(holder), "_fields", None) if isinstance(holder, tuple) else None
    return f"{name}.{fields[key] if fields and type(key) is int else key}"


def refuse_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"arguments and results may be nested at most {MAX_DEPTH} deep")


@dataclass
class Contents:
    """A result's dense tensors with their names, and the names of its Python numbers."""

    tensors: Tensors = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    # The objects that have been searched. A plain tuple, list or dictionary counts each time that
    # it occurs, unless it is inside itself.
    _seen: dict[int, Any] = field(default_factory=dict)

    def add(self, name: str, value: Any, depth: int = 0) -> None:
        if isinstance(value, torch.Tensor):
            parts = _tensor_kinds.dense_results(name, value)
            self.tensors += parts
            self.names += [name] if len(parts) == 1 else [f"{name}.{i}" for i in range(len(parts))]
            return
        if isinstance(value, float | complex):
            self.numbers.append(name)
        if id(value) in self._seen:
            return
        held = list(enumerate(value)) if isinstance(value, _ITERATORS) else children(value)
        if not held:
            return
        refuse_depth(depth)
        self._seen[id(value)] = value
        # A transformers output has each field both as an item and as an attribute.
        items = {id(child) for key, child in held if type(key) is not Attribute}
        for key, child in held:
            if type(key) is Attribute and (id(child) in items or type(child) in SCALARS):
                continue
            plain = depth == 0 and type(value) in (tuple, list)
            self.add(f"{name}{key}" if plain else child_name(name, value, key), child, depth + 1)
        if type(value) in (tuple, list, dict):
            del self._seen[id(value)]


def contents_of(result: Any) -> Contents:
    contents = Contents()
    contents.add("output", result)
    if contents.names == ["output0"]:
        contents.names = ["output"]
    return contents


def tensors_in(result: Any) -> Tensors:
    # This runs in every call of a subject, and most results are one tensor or a tuple of them.
    items = result if type(result) is tuple else (result,)
    if all(map(_tensor_kinds.is_plain, items)):
        return list(items)
    return contents_of(result).tensors
