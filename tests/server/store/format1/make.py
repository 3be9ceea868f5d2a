"""Writes store.db.gz and printed.txt.gz in this folder, which ../format1_test.cc reads.

The committed files are from the `gradgate` of commit 8c3a8db, the first release, and must not be
made again with a later one. In the checkout, with that release's `gradgate` and Python on PATH:

    unshare --map-root-user --uts --mount python -m tests.server.store.format1.make

The namespaces give it a host name and a folder of its own, so the store names no real ones.
"""

import gzip
import hashlib
import socket
import subprocess
import time
from pathlib import Path

from tests.support.planted import write_cases
from tests.support.service import Gradgate, wait_until

HERE = Path(__file__).resolve().parent
FOLDER = Path("/mnt")
SUITE = """
checks: {subjects: cases.py, kinds: [forward, gradient], dtypes: float64}
timings: {subjects: "cases.py::timed", phases: forward, threshold: 200%, budget: 0.2s}
"""


def night(cli: Gradgate, steps: int) -> str:
    """Runs the schedule with a `timed` of that many steps, and returns the run's id."""
    cases = f"import helper\ndeclare('timed', {steps})\ndeclare('wrong', 2, slope=helper.SLOPE)\n"
    write_cases(FOLDER / "cases.py", cases)
    when = ("--cron", "0 2 29 2 *", "--timezone", "Europe/Berlin")
    cli.run("schedule", "add", "nightly", "nightly.yaml", *when, "--replace")
    return str(cli.json("schedule", "trigger", "nightly", status=1)["id"])


def fill(cli: Gradgate) -> None:
    (FOLDER / "helper.py").write_text("SLOPE = 3\n")
    (FOLDER / "nightly.yaml").write_text(SUITE)
    first = night(cli, steps=2)
    accepted = night(cli, steps=100)
    cli.run("accept", accepted)
    night(cli, steps=2000)
    cli.run("compare", first, accepted, status=1)
    cli.run("mute", "nn.LSTM", "--for", "30d", "--reason", "größe")
    check = ("check", "cases.py::wrong", "--dtype", "float64", "--label", "note=it's <b>")
    failure = cli.json(*check, status=1)["results"][0]["id"]
    cli.run("replay", failure, "--save", "tensors.pt", status=1)
    waiting = cli.run("check", "cases.py::timed", "--device", "cuda", "--detach").stdout.strip()
    wait_until(lambda: cli.json("show", waiting, status=None)["jobs"] > 1)


def record(cli: Gradgate) -> dict[str, str]:
    """What each command that reads the store prints."""
    lists = ("runs", "workers", "history", "mute", "schedule list", "token list")
    commands = [f"{command} --format {form}" for command in lists for form in ("json", "text")]
    for run in cli.json("runs")["runs"]:
        forms = ("json", "text", "junit", "markdown")
        commands += [f"show {run['id']} --format {form}" for form in forms]
    return {command: cli.run(*command.split(), status=None).stdout for command in commands}


def main() -> None:
    socket.sethostname("example")
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", FOLDER], check=True)
    with Gradgate(FOLDER) as cli:
        cli.env["TZ"] = "UTC"
        server = cli.start_server()
        cli.start_worker("--label", "rack=a")
        printed = {}
        for name, role in (("ci", "submit"), ("rack-a", "worker"), ("lost", "admin")):
            secret = cli.run("token", "create", name, "--role", role).stdout.strip()
            printed[f"digest of {name}"] = hashlib.sha256(secret.encode()).hexdigest()
        cli.run("token", "revoke", "lost")
        fill(cli)
        printed |= record(cli)
        printed |= {"/metrics": cli.metrics(), "server": cli.address, "now": f"{time.time():.0f}"}
        # The server stops first, so that the worker is still in the store.
        server.terminate()
        server.wait()
    transcript = "".join(f"\n$ {name}\n{text}" for name, text in printed.items())
    (HERE / "printed.txt.gz").write_bytes(gzip.compress(transcript.encode(), mtime=0))
    (HERE / "store.db.gz").write_bytes(
        gzip.compress((cli.home / "gradgate.db").read_bytes(), mtime=0)
    )


if __name__ == "__main__":
    main()
