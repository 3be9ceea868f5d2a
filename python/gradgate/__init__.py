"""Checks the gradients of PyTorch modules and kernels. See docs/your-own-op.md."""

from . import _compatibility

_compatibility.require_torch()

from . import nn  # noqa: E402
from ._case import Call, KnownIssue, case  # noqa: E402
from ._engine import version as __version__  # noqa: E402
from ._gradcheck import GradcheckError, gradcheck, gradgradcheck  # noqa: E402
from ._jax import from_jax  # noqa: E402
from ._make import Make  # noqa: E402

__all__ = [
    "Call",
    "GradcheckError",
    "KnownIssue",
    "Make",
    "__version__",
    "case",
    "from_jax",
    "gradcheck",
    "gradgradcheck",
    "nn",
]
