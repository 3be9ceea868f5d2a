"""Triton's interpreter has no bfloat16 arithmetic: it computes with the bits as integers."""

import contextlib
import sys
from typing import Any

import torch

from ._patching import replaced


def refusing_bfloat16() -> contextlib.AbstractContextManager[None]:
    """Meanwhile an interpreted kernel that is launched with bfloat16 refuses it."""
    interpreter = sys.modules.get("triton.runtime.interpreter")
    if interpreter is None:
        return contextlib.nullcontext()
    own = interpreter.GridExecutor.__call__

    def launch(executor: Any, *args: Any, **kwargs: Any) -> Any:
        if any(getattr(arg, "dtype", None) is torch.bfloat16 for arg in (*args, *kwargs.values())):
            raise NotImplementedError("Triton's interpreter has no bfloat16 arithmetic")
        return own(executor, *args, **kwargs)

    return replaced(interpreter.GridExecutor, __call__=launch)
