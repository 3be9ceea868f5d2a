"""The process-wide settings that users' code may change, so that no case inherits another's."""

import builtins
import contextlib
import functools
import importlib.util
import os
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from . import _dynamo, _private
from ._patching import replaced

# Values by the setting's name. An environment variable's name begins with $.
Values = dict[str, Any]

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_SMALLEST_FLOAT = 5e-324


def _set_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    warnings.filters[:] = filters  # type: ignore[index]


def _set_deterministic(value: tuple[bool, bool]) -> None:
    torch.use_deterministic_algorithms(value[0], warn_only=value[1])


@functools.cache
def _accessors() -> dict[str, tuple[Callable[[], Any], Callable[[Any], object] | None]]:
    """How to read each setting, and how to write it if that can be done."""
    found: dict[str, tuple[Callable[[], Any], Callable[[Any], object] | None]] = {
        "folder": (os.getcwd, os.chdir),
        "warnings": (lambda: list(warnings.filters), _set_warning_filters),
        "dtype": (torch.get_default_dtype, torch.set_default_dtype),
        "device": (_private.default_device, torch.set_default_device),
        "threads": (torch.get_num_threads, torch.set_num_threads),
        "grad": (torch.is_grad_enabled, torch.set_grad_enabled),
        "anomaly": (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
        "denormals": (lambda: _SMALLEST_FLOAT * 1.0 == 0, torch.set_flush_denormal),
        "matmul": (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
        "deterministic": (
            lambda: (
                torch.are_deterministic_algorithms_enabled(),
                torch.is_deterministic_algorithms_warn_only_enabled(),
            ),
            _set_deterministic,
        ),
    }
    for device in ("cpu", "cuda"):
        found[f"autocast {device}"] = (
            partial(torch.is_autocast_enabled, device),
            partial(torch.set_autocast_enabled, device),
        )
        found[f"autocast dtype {device}"] = (
            partial(torch.get_autocast_dtype, device),
            partial(torch.set_autocast_dtype, device),
        )
    return found | _private.backend_flags() | {"modes": (_private.modes_and_hooks, None)}


def read() -> Values:
    values: Values = {"environment": _private.environment()}
    for name, (get, _) in _accessors().items():
        try:
            values[name] = get()
        except (RuntimeError, OSError):
            # PyTorch's two ways of setting TF32 disagree, or the folder has been deleted.
            values[name] = None
    return values


def _changes(before: Values, after: Values) -> Values:
    changes = {name: value for name, value in after.items() if value != before[name]}
    if changes.pop("environment", None) is not None:
        old, new = before["environment"], after["environment"]
        for key in old.keys() | new.keys():
            if old.get(key) != new.get(key):
                changes["$" + os.fsdecode(key)] = new.get(key)
    return changes


def _write(changes: Values) -> None:
    for name, value in changes.items():
        if name.startswith("$") and value is None:
            os.environ.pop(name[1:], None)
        elif name.startswith("$"):
            os.environ[name[1:]] = os.fsdecode(value)
        elif (put := _accessors()[name][1]) and (value is not None or name == "device"):
            put(value)


def restore(wanted: Values) -> bool:
    """Returns whether every setting now has its value in `wanted`."""
    changes = _changes(read(), wanted)
    if not changes:
        return True
    with contextlib.suppress(OSError, RuntimeError):
        _write(changes)
        # One setting may write others too.
        _write(_changes(read(), wanted))
    torch.clear_autocast_cache()
    return read() == wanted


_usual: Values = {}
# What importing each of the user's modules changed.
_on_import: dict[str, Values] = {}


def remember() -> None:
    _usual.update(read())


def restore_usual() -> bool:
    return restore(_usual)


def reset() -> bool:
    """Goes back to what `remember` saw. Returns False if that takes a new process."""
    _dynamo.forget()
    return restore_usual()


def _importing(original: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
    """__import__, which repeats a module's changes when it has been imported before."""
    importer, _, wanted, level = (*args, None, None, None, None)[:4]
    if not importer or str(importer.get("__file__")).startswith(_INSTALLED):
        return original(name, *args, **kwargs)
    whole = name
    if level and importer.get("__package__"):
        whole = importlib.util.resolve_name("." * level + name, importer["__package__"])
    parts = whole.split(".")
    modules = [".".join(parts[: n + 1]) for n in range(len(parts))]
    modules += [f"{whole}.{item}" for item in wanted or ()]
    for module in modules:
        _write(_on_import.get(module, {}))
    new = [module for module in modules if module not in sys.modules]
    if not new:
        return original(name, *args, **kwargs)
    before = read()
    imported = original(name, *args, **kwargs)
    if changes := _changes(before, read()):
        _on_import.update({module: changes for module in new if module in sys.modules})
    return imported


@contextlib.contextmanager
def importing(module: str) -> Iterator[None]:
    """Around the import of a case file. `enter` later repeats what it changed."""
    before = read()
    with replaced(builtins, __import__=partial(_importing, builtins.__import__)):
        yield
    _on_import[module] = _changes(before, read())


def enter(module: str) -> None:
    _write(_on_import.get(module, {}))
