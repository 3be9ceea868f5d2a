"""Finds the tensors in a call's arguments, and gives each call arguments of its own."""

import copy
import pickle
from collections import deque
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any

from torch.nn.utils.rnn import PackedSequence

from . import _structure
from ._structure import Attribute, Tensors

MAX_OBJECTS = 100_000

# Makes one value of a call from the call's flat list of tensors.
Filler = Callable[[Tensors], Any]
# Told each leaf's name and value. Returns how to fill its place, or None to leave it as it is.
Visitor = Callable[[str, Any], Filler | None]
Children = list[tuple[Any, Any]]

_IMMUTABLE = (tuple, frozenset)


@dataclass
class _Holder:
    """An object with items or attributes, and what it held when it was found."""

    value: Any
    children: Children
    parents: list["_Holder"] = field(default_factory=list)
    # Each call gets a copy of it.
    copied: bool = False

    def changed(self) -> bool:
        now = _structure.children(self.value) or []
        return len(now) != len(self.children) or any(
            a[0] != b[0] or a[1] is not b[1] for a, b in zip(now, self.children, strict=True)
        )


def _items(children: Children) -> Children:
    return [child for child in children if type(child[0]) is not Attribute]


def _refill(target: Any, children: Children) -> None:
    """Makes a mutable object hold just `children`."""
    items = _items(children)
    if isinstance(target, set):
        target.clear()
        target.update(item for _, item in items)
    elif isinstance(target, list | deque):
        target.clear()
        target.extend(item for _, item in items)
    elif isinstance(target, dict):
        target.clear()
        for key, item in items:
            target[key] = item
    getattr(target, "__dict__", {}).clear()
    for key, item in children:
        if type(key) is not Attribute:
            continue
        if key in getattr(type(target), "__slots__", ()) or not hasattr(target, "__dict__"):
            object.__setattr__(target, str(key), item)
        else:
            vars(target)[str(key)] = item


def _immutable_like(original: Any, children: Children) -> Any:
    if isinstance(original, Mapping):
        return dict(_items(children))
    items = [item for _, item in _items(children)]
    return type(original)(*items) if hasattr(original, "_fields") else type(original)(items)


def _is_immutable(holder: _Holder) -> bool:
    read_only = isinstance(holder.value, Mapping) and not isinstance(holder.value, MutableMapping)
    return isinstance(holder.value, _IMMUTABLE) or (read_only and bool(_items(holder.children)))


class Arguments:
    """A call gets a copy of each object that holds a tensor, or that a call is known to change."""

    def __init__(self, roots: list[tuple[str, Any]], visit: Visitor) -> None:
        self._roots = [value for _, value in roots]
        self._holders: dict[int, _Holder] = {}
        self._fillers: dict[int, Filler | None] = {}
        # Each with a copy of what it held.
        self._arrays: list[tuple[Any, Any]] = []
        self._visit = visit
        for name, value in roots:
            self._search(name, value)
        for holder in self._holders.values():
            for _, child in holder.children:
                if id(child) in self._holders:
                    self._holders[id(child)].parents.append(holder)
        self._copy_holders_of_fillers()

    def _copy_holders_of_fillers(self) -> None:
        for holder in self._holders.values():
            if any(self._fillers.get(id(child)) for _, child in holder.children):
                self._mark_copied(holder)

    def _search(self, name: str, root: Any) -> None:
        pending = deque([(name, root, 0)])
        while pending:
            name, value, depth = pending.popleft()
            if id(value) in self._holders or id(value) in self._fillers:
                continue
            children = _structure.children(value)
            if children is None:
                self._fillers[id(value)] = self._visit(name, value)
                if isinstance(value, bytearray) or type(value).__name__ == "ndarray":
                    self._arrays.append((value, value.copy()))
                continue
            self._visit(name, value)
            _structure.refuse_depth(depth)
            if len(self._holders) == MAX_OBJECTS:
                raise ValueError(f"arguments may hold at most {MAX_OBJECTS} containers and objects")
            self._holders[id(value)] = _Holder(value, children)
            for key, child in children:
                # A packed sequence's batch sizes must stay on the CPU.
                on_cpu = isinstance(value, PackedSequence) and key == 1
                if type(child) not in _structure.SCALARS and not on_cpu:
                    pending.append((_structure.child_name(name, value, key), child, depth + 1))

    @staticmethod
    def _mark_copied(first: _Holder) -> None:
        pending = [first]
        while pending:
            holder = pending.pop()
            if not holder.copied:
                holder.copied = True
                pending += holder.parents

    def undo_changes(self) -> None:
        """After a call: puts back the objects that it changed. Later calls get copies."""
        for holder in self._holders.values():
            if not holder.copied and not _is_immutable(holder) and holder.changed():
                _refill(holder.value, holder.children)
                self._mark_copied(holder)
        for array, kept in self._arrays:
            if pickle.dumps(array.copy()) != pickle.dumps(kept):
                array[:] = kept
                self._fillers[id(array)] = lambda _, kept=kept: kept.copy()  # type: ignore[misc]
                self._copy_holders_of_fillers()

    def fill(self, tensors: Tensors) -> list[Any]:
        """One value for each root."""
        made: dict[int, Any] = {}
        return [self._made(root, tensors, made) for root in self._roots]

    def _made(self, value: Any, tensors: Tensors, made: dict[int, Any]) -> Any:
        key = id(value)
        if key in made:
            return made[key]
        if filler := self._fillers.get(key):
            return made.setdefault(key, filler(tensors))
        holder = self._holders.get(key)
        if holder is None or not holder.copied:
            return value
        immutable = _is_immutable(holder)
        if not immutable:
            # Before its children, which may refer back to it.
            made[key] = _shallow_copy(value)
        children = [(name, self._made(child, tensors, made)) for name, child in holder.children]
        if immutable:
            return made.setdefault(key, _immutable_like(value, children))
        _refill(made[key], children)
        return made[key]


def _shallow_copy(value: Any) -> Any:
    # copy.copy would run the class's own hooks, which may drop attributes or refuse.
    if type(value).__new__ is object.__new__:  # type: ignore[comparison-overlap]
        return object.__new__(type(value))
    return copy.copy(value)
