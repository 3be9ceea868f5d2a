"""The parts of a fleet under test: PostgreSQL, coordinators, stand-in workers, a line to cut."""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

from tests.support.service import ROOT, Gradgate, wait_until


@functools.cache
def program(name):
    """A program of this folder, built now unless GRADGATE_TEST_PROGRAMS names its folder."""
    if folder := os.environ.get("GRADGATE_TEST_PROGRAMS"):
        return Path(folder, name)
    subprocess.run(
        [ROOT / "dev", "bazel", "build", "--config=quiet", f"//tests/support:{name}"], check=True
    )
    return (ROOT / "bazel-bin/tests/support" / name).resolve()


def in_namespaces(*kinds):
    """The words that run a command as root of its own namespaces, or None if that is not allowed."""
    words = ["unshare", "--map-root-user", *(f"--{kind}" for kind in kinds)]
    allowed = subprocess.run([*words, "true"], capture_output=True).returncode == 0
    return words if allowed else None


class Postgres:
    def __init__(self, *options, within=None):
        self.folder = tempfile.mkdtemp(prefix="gradgate-", dir=within or "/tmp")
        self.options = options
        self.url = f"postgresql:///postgres?user=gradgate&host={self.folder}"
        self.process = None

    def sql(self, statement):
        psql = Path(os.environ.get("GRADGATE_TEST_POSTGRES", ""), "psql")
        return subprocess.run([psql, self.url, "-XAtc", statement], capture_output=True, text=True)

    def start(self):
        def answers():
            # After a kill, it refuses to start until the last one's children have gone.
            if self.process is None or self.process.poll() is not None:
                script = ROOT / "tests/support/postgres.sh"
                self.process = subprocess.Popen(
                    [script, self.folder, *self.options], stderr=subprocess.DEVNULL
                )
            return self.sql("SELECT 1").returncode == 0

        wait_until(answers)

    def stop(self, how=signal.SIGQUIT):
        self.process.send_signal(how)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)


class Line:
    """Relays a port of its own to `target`, until its connections are cut."""

    def __init__(self, target):
        host, port = target.split(":")
        self.target = (host, int(port))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.ends = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, _ = self.listener.accept()
            try:
                far = socket.create_connection(self.target)
            except OSError:
                near.close()
                continue
            for pair in ((near, far), (far, near)):
                pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.ends.append(pair[0])
                threading.Thread(target=self._pump, args=pair, daemon=True).start()

    @staticmethod
    def _pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        while self.ends:
            with contextlib.suppress(OSError):
                self.ends.pop().shutdown(socket.SHUT_RDWR)


class Fleet(Gradgate):
    """Any number of coordinators on one store, and workers with tests/support/stand_in.cc."""

    def __init__(self, folder, store=None):
        super().__init__(folder, os.environ.get("GRADGATE_TEST_BINARY", "gradgate"))
        self.env["STAND_IN_LOG"] = str(self.folder / "starts")
        self.env["STAND_IN_PACE"] = str(self.folder / "pace")
        (self.folder / "starts").touch()
        if store:
            self.env["GRADGATE_STORE"] = str(store)
        self.ports = {}

    def start_coordinator(self, number=0, **options):
        """On the ports that it had before, if any. Commands go to all that were ever started."""
        listen, http = self.ports.get(number, ("127.0.0.1:0",) * 2)
        server = self.spawn("server", "--listen", listen, "--http", http, **options)
        self.ports[number] = re.findall(r"127\.0\.0\.1:\d+", server.stdout.readline())
        self.address, self.http = self.ports[number]
        self.env["GRADGATE_SERVER"] = ",".join(rpc for rpc, _ in self.ports.values())
        return server

    def start_stand_in(self, *arguments, **options):
        return self.start_worker("--python", program("stand_in"), *arguments, **options)

    def pace(self, milliseconds, quick_below=0, quick=8):
        """How long the jobs that start from now on take; those with the lowest numbers, less."""
        (self.folder / "pace.new").write_text(f"{milliseconds} {quick_below} {quick}")
        (self.folder / "pace.new").rename(self.folder / "pace")

    def submit(self, *arguments):
        return self.run("check", *arguments, "--detach").stdout.strip()

    def starts(self):
        """The worker's process id, the subject and the time of each start of a job so far."""
        lines = (self.folder / "starts").read_text().split("\n")[:-1]
        return [(int(pid), subject, int(at) / 1e6) for pid, subject, at in map(str.split, lines)]
