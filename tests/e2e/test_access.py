"""TLS and tokens, as an administrator sets them up. Off loopback means this machine's wildcard address."""

import re
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as made:
        yield made


def test_off_loopback_needs_tls_and_then_a_token_for_everything(fleet):
    for flag in ("--listen", "--http"):
        assert "gradgate certs" in fleet.run("server", flag, "0.0.0.0:0", status=2).stderr
    fleet.run("certs", "certs", "--host", "gate.example", "127.0.0.2")
    tokens = {
        role: fleet.run("token", "create", role, "--role", role).stdout.strip()
        for role in ("read", "submit", "worker")
    }
    everywhere = ["--listen", "0.0.0.0:0", "--http", "0.0.0.0:0", "--tls", "certs"]
    server = fleet.spawn("server", *everywhere, stderr=subprocess.PIPE)
    rpc, http = re.findall(r"0\.0\.0\.0:(\d+)", server.stdout.readline())
    authority = str(fleet.folder / "certs/ca.pem")

    def holding(role):
        # As an editor on Windows would save it.
        (fleet.folder / role).write_bytes(b"\xef\xbb\xbf" + tokens[role].encode() + b"\r\n")
        return {
            **fleet.env,
            "GRADGATE_HOME": str(fleet.folder / "elsewhere"),
            "GRADGATE_SERVER": f"127.0.0.2:{rpc}",
            "GRADGATE_CA": authority,
            "GRADGATE_TOKEN_FILE": str(fleet.folder / role),
        }

    def fetch(token):
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
        opener.addheaders = [("Authorization", f"Bearer {token}")]
        with opener.open(f"https://localhost:{http}/metrics") as response:
            return response.read().decode()

    worker = fleet.start_stand_in(env=holding("worker"), stderr=subprocess.PIPE)
    run = fleet.json("check", "jobs.3", env=holding("submit"))
    assert fleet.json("show", run["id"], env=holding("read")) == run
    assert "needs submit" in fleet.run("cancel", run["id"], env=holding("worker"), status=2).stderr
    assert "needs admin" in fleet.run("token", "list", env=holding("submit"), status=2).stderr
    misnamed = fleet.run("runs", "--server", f"127.0.0.3:{rpc}", env=holding("read"), status=4)
    assert "for other hosts" in misnamed.stderr
    seen = fetch(tokens["read"])
    assert "gradgate_results_total" in seen
    for refused in ("", tokens["worker"]):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            fetch(refused)

    seen += Path(f"/proc/{worker.pid}/cmdline").read_text()
    seen += fleet.run("token", "list", "--format", "json").stdout
    fleet.run("token", "revoke", "worker")
    assert worker.wait() == 2
    seen += worker.stderr.read()
    assert "revoked" in seen
    seen += "".join(file.read_text("latin-1") for file in fleet.home.glob("gradgate.db*"))
    server.terminate()
    seen += "".join(server.communicate())
    assert not any(token in seen for token in tokens.values())


def test_bad_settings_are_named(fleet):
    def refusal(*arguments, **variables):
        return fleet.run(*arguments, env={**fleet.env, **variables}, status=2).stderr

    (fleet.folder / "note").write_text("two words")
    remote = ("--server", "localhost:1")
    assert "holds no certificate" in refusal("runs", *remote, GRADGATE_CA="note")
    assert "one word" in refusal("runs", *remote, GRADGATE_TOKEN_FILE="note")
    assert "must be readable" in refusal("runs", *remote, GRADGATE_TOKEN_FILE="missing")
    assert "is not HOST:PORT" in refusal("runs", "--server", "localhost")
    assert "cannot read" in refusal("server", "--tls", "missing")
    assert "did you mean submit" in refusal("token", "create", "ci", "--role", "sumbit")
    assert "such as 512MiB" in refusal("worker", *remote, "--memory-limit", "4096")
    url = "postgresql://me:hunter2@/db?host=/no/such/folder"
    unreachable = fleet.run("server", "--store", url, status=4).stderr
    assert "process list" in unreachable and "hunter2" not in unreachable
