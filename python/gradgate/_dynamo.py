"""Keeps torch.compile from running a subject eagerly without saying so.

Importing the compiler takes a second, so nothing here does it.
"""

import contextlib
import sys

import torch

from . import _private

# Each size, dtype and layout that the checker tries may need a compilation of its own.
MAX_COMPILATIONS = 1024


def _imported() -> bool:
    return "torch._dynamo" in sys.modules


def forbid_fallback() -> None:
    if _imported():
        _private.make_dynamo_strict(MAX_COMPILATIONS)


def forget() -> None:
    """What one case compiled must not count against the next, or make its shapes dynamic."""
    if _imported() and _private.dynamo_has_run():
        torch.compiler.reset()
        _private.forget_compiled_graphs()


def run_eagerly() -> contextlib.AbstractContextManager[object]:
    """For a call under a dispatch mode. Dynamo would mark its frames as never to be compiled."""
    if not _imported():
        return contextlib.nullcontext()
    stance: contextlib.AbstractContextManager[object] = torch.compiler.set_stance("force_eager")
    return stance
