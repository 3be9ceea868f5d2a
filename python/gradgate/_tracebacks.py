"""An error from users' code, as they would see it."""

import traceback
from pathlib import Path

_OURS = str(Path(__file__).parent)
# Only this many of the innermost frames are shown.
_MAX_FRAMES = 12


def describe(error: BaseException) -> str:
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
