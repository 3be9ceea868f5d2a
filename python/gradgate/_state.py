"""What a call may change besides tensors, put back before each call."""

import contextlib
import functools
import pickle
import random
import sys
import types
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

import torch

Restore = Callable[[], object]

_SCALARS = (bool, int, float)
# Most of a module's attributes have one of these types.
_PLAIN = frozenset([*_SCALARS, str, type(None), tuple, list, set, dict, OrderedDict])
# The counters and flags that calls change, as they were before. A module may serve several cases.
_initial: weakref.WeakKeyDictionary[torch.nn.Module, dict[str, Any]] = weakref.WeakKeyDictionary()


def _python_generators() -> list[tuple[Callable[[], Any], Callable[[Any], object]]]:
    generators: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
        (random.getstate, random.setstate)
    ]
    if numpy := sys.modules.get("numpy.random"):
        generators.append((numpy.get_state, numpy.set_state))
    return generators


def _accessors(value: Any) -> tuple[Callable[[], Any], Callable[[Any], object]] | None:
    """How to read and set the state of `value`, if it is a random generator."""
    if type(value) in _PLAIN:
        return None
    if isinstance(value, torch.Generator):
        default = value is torch.default_generator
        return None if default else (value.get_state, value.set_state)
    if isinstance(value, random.Random):
        return value.getstate, value.setstate
    if type(value).__module__.startswith("numpy.random"):
        if hasattr(value, "get_state"):
            return value.get_state, value.set_state
        if bits := getattr(value, "bit_generator", None):
            return lambda: bits.state, lambda state: setattr(bits, "state", state)
    return None


def seed_python(seed: int) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(seed % 2**32)


class _Cell:
    """A closure's variable, as a dictionary of one item."""

    def __init__(self, cell: types.CellType) -> None:
        self._cell = cell

    def __getitem__(self, _: str) -> Any:
        return self._cell.cell_contents

    def __setitem__(self, _: str, value: Any) -> None:
        self._cell.cell_contents = value


def variables(function: Any) -> dict[str, Any]:
    """What holds each variable that a function closes over or names among its globals."""
    code = getattr(function, "__code__", None)
    if code is None:
        return {}
    holders = {name: function.__globals__ for name in code.co_names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        # A variable that has not been assigned has no contents.
        with contextlib.suppress(ValueError):
            _ = cell.cell_contents
            holders[name] = _Cell(cell)
    return holders


def neighbours(function: Any) -> dict[str, Any]:
    """What a function closes over or names among its globals, or an object's attributes."""
    if isinstance(function, functools.partial):
        return {
            "func": function.func,
            **{f"arg{i}": v for i, v in enumerate(function.args)},
            **function.keywords,
        }
    if not hasattr(function, "__code__"):
        return dict(getattr(function, "__dict__", {}))
    return {name: holder[name] for name, holder in variables(function).items()}


class State:
    """The generators within reach of a call, and its modules' counters and flags."""

    def __init__(self, modules: Iterable[torch.nn.Module], values: Iterable[Any]) -> None:
        self._modules = list(modules)
        self._attributes = [vars(module) for module in self._modules]
        reachable = [*values, *(value for held in self._attributes for value in held.values())]
        self._generators = [*_python_generators(), *filter(None, map(_accessors, reachable))]
        # None until the first call.
        self.restores: list[Restore] | None = None

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self.restores is None:
            return self._first_call(function, args, kwargs)
        for restore in self.restores:
            restore()
        return function(*args, **kwargs)

    def _first_call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Learns what the call changes, so that later calls pay for restoring only that."""
        for module in self._modules if _initial else ():
            vars(module).update(_initial.get(module, {}))
        states = [get() for get, _ in self._generators]
        scalars = [
            {k: v for k, v in held.items() if type(v) in _SCALARS} for held in self._attributes
        ]
        result = function(*args, **kwargs)
        self.restores = []
        for (get, put), state in zip(self._generators, states, strict=True):
            if not _same(get(), state):
                self.restores.append(functools.partial(put, state))
        for module, before in zip(self._modules, scalars, strict=True):
            held = vars(module)
            if changed := {key: old for key, old in before.items() if held.get(key) is not old}:
                _initial[module] = changed
                self.restores.append(functools.partial(held.update, before))
        return result


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, torch.Tensor):
        return torch.equal(a, b)
    # Python's own state begins with a version number. NumPy's holds an array.
    if isinstance(a, tuple) and isinstance(a[0], int):
        return bool(a == b)
    return pickle.dumps(a) == pickle.dumps(b)
