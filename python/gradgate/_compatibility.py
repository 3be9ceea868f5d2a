"""The engine is compiled against one Python and one PyTorch, and would crash on another."""

import shlex
import sys
import sysconfig
from pathlib import Path


class BuildMismatchError(ImportError):
    """This interpreter is not like the one that gradgate was built for."""


def require_matching_build() -> None:
    """Imports torch, whose libraries the engine needs loaded."""
    _, python, wanted = Path(__file__).with_name("built_for.txt").read_text().splitlines()
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise BuildMismatchError(
            f"{sys.executable} has no PyTorch. Choose another interpreter with --python PATH."
        ) from None
    if (sysconfig.get_python_version(), torch.__version__) != (python, wanted):
        interpreter = shlex.quote(sys.executable)
        raise BuildMismatchError(
            f"This gradgate was built for PyTorch {wanted} on Python {python}, but {sys.executable}"
            f" has PyTorch {torch.__version__} on Python {sysconfig.get_python_version()}."
            " In gradgate's checkout, run:\n"
            f"  ./dev package --python {interpreter} && {interpreter} -m pip install"
            " --force-reinstall dist/gradgate-*.whl"
        )
