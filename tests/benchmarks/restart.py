"""How soon the job of a killed or a frozen worker starts on another."""

import random
import signal
import statistics
import time

from tests.benchmarks._stores import ENGINES, fleet_on
from tests.support.service import wait_until

ROUNDS = {signal.SIGKILL: 10, signal.SIGSTOP: 3}


def restart_time(fleet, how):
    def start_after(count):
        return wait_until(lambda: fleet.starts()[count:])[0]

    count = len(fleet.starts())
    fleet.pace(600_000)
    doomed = fleet.start_stand_in()
    run = fleet.submit("one")
    start_after(count)
    fleet.pace(0)
    other = fleet.start_stand_in()
    time.sleep(random.uniform(0, 1))
    struck = time.time()
    doomed.send_signal(how)
    _, _, restarted = start_after(count + 1)
    fleet.run("watch", run)
    doomed.kill()
    other.terminate()
    other.wait()
    return restarted - struck


def main():
    for engine in ENGINES:
        with fleet_on(engine) as fleet:
            fleet.start_coordinator()
            for how, rounds in ROUNDS.items():
                seconds = [restart_time(fleet, how) for _ in range(rounds)]
                print(
                    f"{engine}, {how.name}: median {statistics.median(seconds):.2f} s,"
                    f" longest {max(seconds):.2f} s of {rounds}",
                    flush=True,
                )
