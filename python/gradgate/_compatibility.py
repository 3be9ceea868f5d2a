"""The oldest PyTorch that gradgate works with."""

import sys

OLDEST_TORCH = (2, 6)


def require_torch() -> None:
    """Imports torch, or raises an ImportError of one line."""
    needed = f"gradgate needs PyTorch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or later"
    cure = "Install it there, or name another interpreter."
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ImportError(f"{needed}, and {sys.executable} has no PyTorch. {cure}") from None
    version = str(torch.__version__)
    if tuple(map(int, version.split(".")[:2])) < OLDEST_TORCH:
        raise ImportError(f"{needed}, and {sys.executable} has {version}. {cure}")
