"""Runs this folder's subjects beside other work, with too little time, and in other orders."""

import contextlib
import os
import random
import subprocess
import sys

from tests.faults.corpus import FOLDER


def verdicts(cli, *arguments, **options):
    """By subject, dtype and mode, in the order in which they ran."""
    run = cli.json("check", *arguments, "--device", "cpu", cwd=FOLDER, status=None, **options)
    return {(r["subject"], r["dtype"], r["mode"]): r["verdict"] for r in run["results"]}


def beside_busy_loops(cli, *arguments):
    """All on one core, with three programs that never pause."""
    core = {min(os.sched_getaffinity(0))}
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, core)}
    with contextlib.ExitStack() as loops:
        for _ in range(3):
            loop = loops.enter_context(
                subprocess.Popen([sys.executable, "-c", "while 1: 0"], **pinned)
            )
            loops.callback(loop.kill)
        return verdicts(cli, *arguments, **pinned)


def shuffled(cli, selectors, seed, *arguments):
    """In one process, among the cases of untidy.py."""
    subjects = cli.run("list", *selectors, "untidy.py", cwd=FOLDER).stdout.split()
    random.Random(seed).shuffle(subjects)
    return verdicts(cli, *subjects, "--slots", 1, *arguments)
