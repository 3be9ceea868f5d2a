"""Makes calls ready for the engine's timer, so that only the subject's own work is on the clock."""

import contextlib
import gc
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _autograd
from ._autograd import Derivatives
from ._flat import FlatFunction, Holding
from ._structure import Tensors, tensors_in

# A call whose arguments are already bound.
Ready = Callable[[], Any]


@dataclass
class Timed:
    # The user's function; or one that binds a flat list of tensors to a function of the engine's.
    function: FlatFunction | Callable[[Tensors], Ready]
    cotangents: Derivatives
    reentrant: bool

    def run(
        self,
        arguments: list[Tensors],
        leaves: list[Tensors],
        forward: bool,
        backward: bool,
        use: Callable[[list[Ready]], object],
    ) -> None:
        """Hands `use` one call for each list of arguments. Each may be made only once.

        A call of forward alone returns what the subject does. The others return its outputs and
        the gradients of its leaves.
        """
        with _collector_paused(), self._forwards(arguments) as calls:
            if backward and forward:
                calls = [partial(self._both, *pair) for pair in zip(calls, leaves, strict=True)]
            elif backward:
                outputs = [tensors_in(call()) for call in calls]
                calls = [partial(self._back, *pair) for pair in zip(outputs, leaves, strict=True)]
            use(calls)

    def _both(self, forward: Ready, leaves: Tensors) -> tuple[Tensors, Derivatives]:
        return self._back(tensors_in(forward()), leaves)

    def _back(self, outputs: Tensors, leaves: Tensors) -> tuple[Tensors, Derivatives]:
        if self.reentrant:
            return outputs, _autograd.pull_back_into_leaves(outputs, self.cotangents, leaves, False)
        return outputs, _autograd.pull_back(outputs, self.cotangents, leaves, False, False)

    def _forwards(self, arguments: list[Tensors]) -> contextlib.AbstractContextManager[list[Ready]]:
        if isinstance(self.function, FlatFunction):
            return _direct_calls(self.function, arguments)
        return contextlib.nullcontext(list(map(self.function, arguments)))


@contextlib.contextmanager
def _direct_calls(flat: FlatFunction, arguments: list[Tensors]) -> Iterator[list[Ready]]:
    """Calls of the user's function itself. Meanwhile its modules hold the tensors of the calls."""
    first = arguments[0]
    # Such as buffers, of which each call has its own copy.
    varying = [
        (holder, key, fill)
        for holder, key, fill in flat.slots
        if any(fill(tensors) is not fill(first) for tensors in arguments)
    ]
    calls: list[Ready] = []
    for tensors in arguments:
        args, kwargs = flat.bind(tensors)
        call = partial(flat.function, *args, **kwargs)
        steps: list[Ready] = [
            *(partial(operator.setitem, holder, key, f(tensors)) for holder, key, f in varying),
            *(flat.state.restores or ()),
        ]
        calls.append(partial(_after, steps, call) if steps else call)
    with Holding(flat.slots, first):
        yield calls


def _after(steps: Sequence[Ready], call: Ready) -> Any:
    for step in steps:
        step()
    return call()


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
