"""The files that `./dev package` wrote. Run by `./dev test-wheel`, with the wheel tools installed."""

import email
import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.service import ROOT, Gradgate

(WHEEL,) = (ROOT / "dist").glob("*.whl")
(ARCHIVE,) = (ROOT / "dist").glob("*.tar.gz")


def run_module(*arguments, python=sys.executable):
    done = subprocess.run([python, "-m", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return " ".join(done.stdout.split())


def test_one_small_wheel_has_a_plain_version_and_its_requirements():
    assert re.fullmatch(r"gradgate-[\d.]+-cp310-abi3-manylinux_2_28_x86_64\.whl", WHEEL.name)
    assert max(WHEEL.stat().st_size, ARCHIVE.stat().st_size) < 50e6
    with zipfile.ZipFile(WHEEL) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        metadata = email.message_from_bytes(wheel.read(name))
        assert "gradgate/default_python.txt" not in wheel.namelist()
    assert metadata["Requires-Python"] == ">=3.10"
    assert metadata.get_all("Requires-Dist") == ["torch>=2.6.0a0"]


def test_it_has_the_licenses_of_what_it_bundles():
    with zipfile.ZipFile(WHEEL) as wheel:
        packages = set(re.findall(r"/licenses/bundled/([^/\n]+)/.", "\n".join(wheel.namelist())))
    assert packages >= {"cli11", "libabseil", "libgrpc", "libprotobuf", "libstdcxx", "openssl"}


def test_auditwheel_accepts_it():
    report = run_module("auditwheel", "show", WHEEL)
    minor = re.search(r'following platform tag: "manylinux_2_(\d+)_x86_64"', report)
    assert minor and int(minor[1]) <= 28, report


def test_abi3audit_accepts_it():
    assert '"is_abi3": true' in run_module("abi3audit", "--strict", "--report", WHEEL)


def test_twine_accepts_it():
    assert "PASSED" in run_module("twine", "check", "--strict", WHEEL)


def test_the_archive_runs_wherever_it_is_unpacked(tmp_path):
    (tmp_path / "any where").mkdir()
    subprocess.run(["tar", "-xf", ARCHIVE, "-C", tmp_path / "any where"], check=True)
    (top,) = tmp_path.glob("any where/gradgate-*")
    with Gradgate(tmp_path, top / "bin/gradgate") as cli:
        cli.start_server()
        cli.start_worker("--python", sys.executable)
        assert set(cli.json("check", "nn.LSTM/default")["verdicts"]) == {"pass"}
    acceptance = [sys.executable, "-m", "tests.acceptance", "--help"]
    assert "--device" in subprocess.check_output(acceptance, cwd=top, text=True)


@pytest.mark.long
def test_pip_installs_the_last_commit_from_a_git_url(tmp_path):
    run_module("venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    run_module("pip", "install", f"git+{ROOT.as_uri()}", python=tmp_path / "venv/bin/python")
    with Gradgate(tmp_path, tmp_path / "venv/bin/gradgate") as cli:
        assert set(cli.json("check", "nn.LSTM")["verdicts"]) == {"pass"}
