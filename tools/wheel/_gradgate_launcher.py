"""The wheel's `gradgate` command. It is outside the package, whose import would load PyTorch."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # By default, cases run on the interpreter that the wheel was installed in.
    os.environ.setdefault("GRADGATE_PYTHON", sys.executable)
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "gradgate/bin/gradgate", sys.argv)
