"""Times a file's cases with torch.utils.benchmark, in a process of its own."""

import json
import os
import subprocess
import sys
import time


def measure(folder, names, seconds):
    """For each `file::name`, in order: the median, the samples, and how long they took."""
    command = [sys.executable, __file__, str(seconds), *names]
    return json.loads(subprocess.check_output(command, cwd=folder))


def load():
    return f"load average {os.getloadavg()[0]:.1f} on {len(os.sched_getaffinity(0))} cores"


def _main():
    import runpy

    import torch
    from gradgate import _case
    from torch.utils.benchmark import Timer

    builders, measured = {}, []
    for file in dict.fromkeys(name.split("::")[0] for name in sys.argv[2:]):
        _case.declared.clear()
        runpy.run_path(file)
        builders |= {f"{file}::{case.name}": case.builder for case in _case.declared}
    for name in sys.argv[2:]:
        call = builders[name](lambda *shape: torch.randn(shape, requires_grad=True))
        timer = Timer("f(*args)", globals={"f": call.function, "args": call.args})
        start = time.perf_counter()
        found = timer.blocked_autorange(min_run_time=float(sys.argv[1]))
        took = time.perf_counter() - start
        measured.append({"median": found.median, "samples": found.times, "took": took})
    print(json.dumps(measured))


if __name__ == "__main__":
    _main()
