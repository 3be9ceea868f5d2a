"""`python -m _queue_peers ray|celery TASKS WORKERS` prints the empty tasks a second of each round."""

import gc
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import celery

ROUNDS = 3
# The network namespace is the benchmark's own, so the port is free.
REDIS = "redis://127.0.0.1:6379"
app = celery.Celery("_queue_peers", broker=REDIS, backend=REDIS)


def nothing():
    return None


celery_nothing = app.task(nothing, name="nothing")


def measure(run, tasks):
    run(tasks // 10)
    for _ in range(ROUNDS):
        start = time.perf_counter()
        run(tasks)
        print(tasks / (time.perf_counter() - start))


def measure_ray(tasks, workers):
    import ray

    ray.init(num_cpus=workers, include_dashboard=False, log_to_driver=False, logging_level="ERROR")
    remote = ray.remote(nothing)
    measure(lambda count: ray.get([remote.remote() for _ in range(count)]), tasks)
    ray.shutdown()


def measure_celery(tasks, workers):
    def run(count):
        for result in [celery_nothing.delay() for _ in range(count)]:
            result.get()

    with tempfile.TemporaryDirectory() as folder:
        redis = [
            Path(sys.executable).with_name("redis-server"),
            "--bind",
            "127.0.0.1",
            "--dir",
            folder,
        ]
        worker = [sys.executable, "-m", "celery", "-A", "_queue_peers", "worker", f"-c{workers}"]
        servers = []
        try:
            for command in (redis, [*worker, "--prefetch-multiplier=64"]):
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                servers.append(subprocess.Popen(command, **quiet))
                time.sleep(1)
            measure(run, tasks)
            # A result that outlives Redis tries for minutes to reach it.
            gc.collect()
        finally:
            for server in reversed(servers):
                server.terminate()
                server.wait()


if __name__ == "__main__":
    {"ray": measure_ray, "celery": measure_celery}[sys.argv[1]](*map(int, sys.argv[2:]))
