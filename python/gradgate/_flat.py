"""The user's function, called on a flat list of tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _dynamo, _structure
from ._arguments import Arguments, Filler
from ._state import State
from ._structure import Tensors

# Where a module or a closure keeps a tensor, and how to get each call's.
Slot = tuple[Any, str, Filler]


class Holding:
    """While this is entered, the slots hold the tensors of one call."""

    def __init__(self, slots: list[Slot], tensors: Tensors) -> None:
        self._slots, self._tensors = slots, tensors

    def __enter__(self) -> None:
        values = [fill(self._tensors) for _, _, fill in self._slots]
        self._kept = [holder[key] for holder, key, _ in self._slots]
        self._put(values)

    def __exit__(self, *_: object) -> None:
        self._put(self._kept)

    def _put(self, values: list[Any]) -> None:
        for (holder, key, _), value in zip(self._slots, values, strict=True):
            holder[key] = value


@dataclass
class FlatFunction:
    function: Callable[..., Any]
    arguments: Arguments
    # The names of the last few arguments.
    keywords: list[str]
    slots: list[Slot]
    state: State
    _names: tuple[list[str], list[str]] | None = None

    def bind(self, tensors: Tensors) -> tuple[list[Any], dict[str, Any]]:
        """The function's positional and keyword arguments."""
        values = self.arguments.fill(tensors)
        if not self.keywords:
            return values, {}
        first = len(values) - len(self.keywords)
        return values[:first], dict(zip(self.keywords, values[first:], strict=True))

    def result_names(self) -> tuple[list[str], list[str]]:
        return self._names or ([], [])

    def __call__(self, tensors: Tensors) -> Tensors:
        if not self.slots:
            return self._call(tensors)
        with Holding(self.slots, tensors):
            return self._call(tensors)

    def _call(self, tensors: Tensors) -> Tensors:
        if self._names is not None:
            return _structure.tensors_in(self.state.call(self.function, *self.bind(tensors)))
        _dynamo.forbid_fallback()
        try:
            contents = _structure.contents_of(self.state.call(self.function, *self.bind(tensors)))
        finally:
            self.arguments.undo_changes()
        # The call itself may have imported the compiler.
        _dynamo.forbid_fallback()
        self._names = contents.names, contents.numbers
        return contents.tensors
