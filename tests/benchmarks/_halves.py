"""Splits subjects by a hash of their names: one half to mend against, and one only to report."""

import hashlib
import os

# Change it once the reported half has been mended against.
DRAW = "1"
# OUTSIDE_HALF=tuning runs the other half.
TUNING = os.environ.get("OUTSIDE_HALF") == "tuning"


def rank(name):
    return int.from_bytes(hashlib.sha256(f"{DRAW} {name}".encode()).digest(), "big")


def half(names):
    """In an order that is as good as random."""
    return sorted((name for name in names if (rank(name) % 2 == 0) == TUNING), key=rank)
