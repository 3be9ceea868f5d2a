"""The examples, and a broken twin of each."""

import shutil

from tests.support.service import ROOT

# The file, and the edit that breaks it.
PYTHON = {
    "function": ("(grad * unit).sum(0)", "(grad * unit)[:128].sum(0)"),
    "module": ("gate.sigmoid()", "gate.sigmoid().detach()"),
    "jax_function": ("grad * slope", "grad * slope * slope"),
}
OPERATOR = ["op:mylib::scale", "--input", "8x64", "--input", "64", "--library"]


def check_examples(cli, libraries):
    """Checks each example and its twin from `cli`'s folder. `libraries` holds the built operators."""
    for name, (right, wrong) in PYTHON.items():
        source = (ROOT / "examples" / f"{name}.py").read_text()
        assert right in source
        (cli.folder / f"{name}.py").write_text(source)
        (cli.folder / f"broken_{name}.py").write_text(source.replace(right, wrong))
    cli.run("check", *(f"{name}.py" for name in PYTHON))
    broken = cli.json(
        "check", *(f"broken_{name}.py" for name in PYTHON), "--dtype", "float64", status=1
    )
    assert len({result["subject"] for result in broken["results"]}) == len(PYTHON)
    assert {result["verdict"] for result in broken["results"]} == {"VERDICT_FAIL"}

    shutil.copyfile(libraries / "examples/extension/libmylib.so", cli.folder / "libmylib.so")
    shutil.copyfile(libraries / "tests/python/libbroken.so", cli.folder / "libbroken.so")
    cli.run("check", *OPERATOR, "libmylib.so")
    report = cli.run("check", *OPERATOR, "libbroken.so", "--dtype", "float64", status=1).stdout
    assert "gradient of `weight` is wrong: d output[128, 0] / d weight[0]" in report
    assert "dim0=128 passes" in report
