"""Other ways of running a case's function, each of which is held against the eager one."""

from collections.abc import Callable
from typing import Any

import torch

from . import _dynamo, _private
from ._graph import graph_nodes
from ._structure import tensors_in

Anything = Callable[..., Any]


def _compiled(function: Anything) -> Anything:
    # Compiled code draws its own random numbers otherwise.
    compiled = torch.compile(function, dynamic=False, options={"fallback_random": True})
    _dynamo.forbid_fallback()

    def run(*args: Any, **kwargs: Any) -> Any:
        result = compiled(*args, **kwargs)
        if _private.compiled_graphs() == 0:
            raise RuntimeError("torch.compile compiled nothing, and ran the function eagerly")
        return result

    return run


class _Decomposing(_private.DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._table = _private.decomposition_table()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A view's decomposition would return a copy, which autograd above does not expect.
        aliasing = any(argument.alias_info for argument in _private.schema_of(func).arguments)
        if (
            func in self._table
            and not aliasing
            and torch.Tag.nondeterministic_seeded not in func.tags
        ):
            result = self._table[func](*args, **kwargs)
            if result is not NotImplemented:
                return result
        return func(*args, **kwargs)


def _decomposed(function: Anything) -> Anything:
    mode = _Decomposing()

    def enter(_: Any) -> None:
        mode.__enter__()  # type: ignore[no-untyped-call]

    def leave(*_: Any) -> None:
        mode.__exit__(None, None, None)  # type: ignore[no-untyped-call]

    def run(*args: Any, **kwargs: Any) -> Any:
        with _dynamo.run_eagerly(), mode:
            result = function(*args, **kwargs)
        # Backward runs outside this call, so each of its steps enters the mode for itself.
        for node in graph_nodes(tensors_in(result)):
            if not hasattr(node, "variable"):
                node.register_prehook(enter)
                node.register_hook(leave)
        return result

    return run


VARIANTS: dict[str, Callable[[Anything], Anything]] = {
    "compiled": _compiled,
    "decomposed": _decomposed,
}
