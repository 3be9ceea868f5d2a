"""./dev on a machine with no micromamba, against a release server on loopback."""

import functools
import hashlib
import http.server
import shutil
import subprocess
import threading

import pytest

from tests.support.service import ROOT

ASSET = "1.0-0/micromamba-linux-64"
# Creates the prefix that it is asked for, with a Bazel that says so and a compiler that does nothing.
MICROMAMBA = b"""#!/bin/sh
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" "$2/include" && cd "$2/bin" || exit
printf '#!/bin/sh\\necho bazel ran\\n' >bazel-real && echo '#!/bin/sh' >g++ && chmod +x bazel-real g++
"""
PROGRAMS = (
    "basename bash chmod cp curl dirname flock mkdir mv readlink rm sha256sum touch uname xargs"
)


@pytest.fixture
def dev(tmp_path):
    """Serves `content` as the release, and runs ./dev with MICROMAMBA's checksum pinned."""
    pins = shutil.copytree(ROOT / "tools/env", tmp_path / "pins")
    (pins / "micromamba.sha256").write_text(f"{hashlib.sha256(MICROMAMBA).hexdigest()}  {ASSET}\n")
    (tmp_path / "bin").mkdir()
    for program in PROGRAMS.split():
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    asset = tmp_path / "releases" / ASSET
    asset.parent.mkdir(parents=True)
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=tmp_path / "releases"
    )
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {
            "PATH": str(tmp_path / "bin"),
            "HOME": str(tmp_path / "my home"),
            "GRADGATE_PINS": str(pins),
            "GRADGATE_MICROMAMBA_RELEASES": f"http://127.0.0.1:{server.server_port}",
        }

        def run(content):
            asset.write_bytes(content)
            return subprocess.run(
                [ROOT / "dev", "bazel", "info"], env=env, capture_output=True, text=True
            )

        yield run
        server.shutdown()


def test_fetches_micromamba_once(dev):
    first, second = dev(MICROMAMBA), dev(b"gone")
    assert (first.stdout, second.stdout) == ("bazel ran\n", "bazel ran\n")
    assert first.stderr.count("fetching") == 1
    assert not second.stderr


def test_never_runs_a_download_with_another_checksum(dev, tmp_path):
    refused = dev(MICROMAMBA + b"# altered\n")
    assert refused.returncode != 0
    assert "does not have the pinned checksum" in refused.stderr
    assert not list(tmp_path.rglob("bazel-real"))
    assert dev(MICROMAMBA).stdout == "bazel ran\n"
