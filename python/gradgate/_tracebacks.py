"""An error from users' code: as they would see it, and where it came from."""

import dis
import enum
import inspect
import sys
import traceback
import types
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import torch

from . import _private

_OURS = str(Path(__file__).parent)
_TORCH = str(Path(torch.__file__).parent) + "/"
# Only this many of the innermost frames are shown.
_MAX_FRAMES = 12
# Compiled code whose errors come from how it was called, and are not a kernel author's own.
_GENERAL_LIBRARIES = frozenset(["torch", "numpy", *sys.stdlib_module_names])


class UnsupportedError(Exception):
    """The call has something that gradgate cannot check."""


class Cause(enum.IntEnum):
    """See engine/tensor/cause.h."""

    ACCIDENT = 0
    REFUSAL = 1
    FRAMEWORK = 2
    NEEDS_GRAPH = 3
    UNSUPPORTED = 4


def describe(error: BaseException) -> str:
    if isinstance(error, UnsupportedError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_OURS)
    ]
    lines = traceback.format_list(frames[-_MAX_FRAMES:])
    if lines:
        lines.insert(0, "Traceback (most recent call last):\n")
    text = "".join([*lines, *traceback.format_exception_only(error)]).rstrip()
    return text.encode(errors="replace").decode()


def _is_extension(value: Any) -> bool:
    if isinstance(value, types.BuiltinFunctionType):
        value = sys.modules.get(value.__module__ or "builtins", value)
    if isinstance(value, types.ModuleType):
        file = getattr(value, "__file__", None) or ""
        general = value.__name__.partition(".")[0] in _GENERAL_LIBRARIES
        return file.endswith(tuple(EXTENSION_SUFFIXES)) and not general
    # One that torch.utils.cpp_extension loaded is in no module that can be imported.
    return isinstance(value, types.BuiltinFunctionType)


def _calls_extension(point: types.TracebackType) -> bool:
    """Whether the line that failed names a function of a compiled extension."""
    frame = point.tb_frame
    names = {**frame.f_globals, **frame.f_locals}
    lines = {at: line for begin, end, line in frame.f_code.co_lines() for at in range(begin, end)}
    value = None
    for step in dis.get_instructions(frame.f_code):
        if lines.get(step.offset) != point.tb_lineno or not step.opname.startswith("LOAD_"):
            continue
        name = step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval
        if step.opname == "LOAD_CONST" or not isinstance(name, str):
            continue
        attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        value = inspect.getattr_static(value, name, None) if attribute else names.get(name)
        if _is_extension(value):
            return True
    return False


def cause_of(error: BaseException) -> int:
    """By the error's type, and by the code that raised it. Its text plays no part."""
    if isinstance(error, UnsupportedError):
        return Cause.UNSUPPORTED
    if isinstance(error, NotImplementedError):
        return Cause.REFUSAL
    points = []
    point = error.__traceback__
    while point is not None:
        if not point.tb_frame.f_code.co_filename.startswith(_OURS):
            points.append(point)
        point = point.tb_next
    if not points:
        return Cause.FRAMEWORK
    codes = [point.tb_frame.f_code for point in points]
    users = [i for i, code in enumerate(codes) if not code.co_filename.startswith(_TORCH)]
    last = points[-1]
    in_torch = not users or users[-1] < len(points) - 1
    if users and in_torch and any(code in _private.DIFFERENTIATING for code in codes[users[-1] :]):
        return Cause.NEEDS_GRAPH
    instruction = dis.opname[codes[-1].co_code[last.tb_lasti]]
    if instruction == "RAISE_VARARGS":
        # PyTorch's validation of what a user's own derivative passed to it is no refusal.
        in_rule = in_torch and users and any(c in _private.RULES for c in codes[: users[-1]])
        return Cause.ACCIDENT if in_rule else Cause.REFUSAL
    if _private.calls_custom_operator(last.tb_frame):
        return Cause.REFUSAL
    if not users:
        return Cause.FRAMEWORK
    own_check = not in_torch and instruction.startswith("CALL") and _calls_extension(last)
    return Cause.REFUSAL if own_check else Cause.ACCIDENT
