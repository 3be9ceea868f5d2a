"""The user's function, called on a flat list of tensors."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from . import _cuts, _dynamo, _structure, _triton
from ._arguments import Arguments, Filler
from ._model import FirstCall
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
    # Whether PyTorch's own surrogate gradients are replaced by the derivative.
    derivative_only: bool = True
    _first: FirstCall | None = None

    def bind(self, tensors: Tensors) -> tuple[list[Any], dict[str, Any]]:
        """The function's positional and keyword arguments."""
        values = self.arguments.fill(tensors)
        if not self.keywords:
            return values, {}
        first = len(values) - len(self.keywords)
        return values[:first], dict(zip(self.keywords, values[first:], strict=True))

    def first_call(self) -> FirstCall:
        return self._first or FirstCall()

    def __call__(self, tensors: Tensors) -> Tensors:
        if not self.slots:
            return self._call(tensors)
        with Holding(self.slots, tensors):
            return self._call(tensors)

    def _call(self, tensors: Tensors) -> Tensors:
        if self._first is None:
            return self._call_first(tensors)
        if not self._first.surrogates:
            return _structure.tensors_in(self.state.call(self.function, *self.bind(tensors)))
        with _cuts.plain_embeddings(set()):
            return _structure.tensors_in(self.state.call(self.function, *self.bind(tensors)))

    def _call_first(self, tensors: Tensors) -> Tensors:
        _dynamo.forbid_fallback()
        found: set[str] = set()
        try:
            with (
                _triton.refusing_bfloat16(),
                _cuts.plain_embeddings(found) if self.derivative_only else nullcontext(),
            ):
                result = self.state.call(self.function, *self.bind(tensors))
            contents = _structure.contents_of(result)
        finally:
            self.arguments.undo_changes()
        # The call itself may have imported the compiler.
        _dynamo.forbid_fallback()
        self._first = FirstCall(contents.names, contents.numbers, found)
        return contents.tensors
