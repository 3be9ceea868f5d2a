"""Real gradgate processes for tests and benchmarks, each in a home of its own."""

import json
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def children_of(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Gradgate:
    def __init__(self, folder, program="gradgate"):
        self.program = str(program)
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GRADGATE_")}
        self.env["GRADGATE_HOME"] = str(self.home)
        self.env["GRADGATE_LOCK_DIR"] = str(self.folder / "locks")
        self.processes = []
        self.address = self.http = "127.0.0.1:0"

    def spawn(self, *arguments, **options):
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, "env": self.env, **options}
        process = subprocess.Popen([self.program, *map(str, arguments)], text=True, **options)
        self.processes.append(process)
        return process

    def run(self, *arguments, status=0, **options):
        """Runs a command to its end. `status` is the exit status to expect, or None for any."""
        process = self.spawn(*arguments, stderr=subprocess.PIPE, **options)
        out, err = process.communicate(timeout=1800)
        assert status in (None, process.returncode), (
            f"exit {process.returncode}\n{out[-6000:]}\n{err}"
        )
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def start_server(self):
        """Starts a server, on the same ports as the last one, and points later commands at it."""
        server = self.spawn("server", "--listen", self.address, "--http", self.http)
        self.address, self.http = re.findall(r"127\.0\.0\.1:\d+", server.stdout.readline())
        self.env["GRADGATE_SERVER"] = self.address
        return server

    def start_worker(self, *arguments, slots=1, **options):
        worker = self.spawn("worker", "--slots", slots, *arguments, **{"cwd": "/", **options})
        assert worker.stdout.readline().startswith("Worker ")
        return worker

    def metrics(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.http}/metrics") as response:
            return response.read().decode()

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        lines = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.metrics(), re.MULTILINE)
        return sum(float(value) for found, value in lines if all(w in found for w in wanted))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
