"""The long fault run, on each store."""

import time

from tests.support.fault_run import fault_run


def main():
    for engine in ("sqlite", "postgres"):
        start = time.monotonic()
        outcome = fault_run(engine, jobs=10_000, faults=100)
        faults = outcome.pop("faults")
        print(
            f"{engine}: {outcome}, {sum(faults.values())} faults in {time.monotonic() - start:.0f} s"
        )
        print(f"  {faults}", flush=True)
