"""A part of what `./dev bench detection` measures."""

import math
import re

import pytest
import torch
import torch.nn.functional as F
from torch.func import grad, jvp

from tests.faults import corpus, programs


@pytest.mark.parametrize("seed", [0, 1])
def test_every_planted_fault_fails_the_check_that_owns_it(cli, seed):
    count, missed = corpus.planted(cli, seed)
    assert count >= 60
    assert missed == []


@pytest.mark.parametrize("seed", [0, 1])
def test_every_awkward_subject_passes(cli, seed):
    count, wrong = corpus.awkward(cli, seed)
    assert count >= 60
    assert wrong == []


def test_nothing_unchecked_passes_and_each_mended_twin_does(cli):
    count, misjudged = corpus.false_passes(cli, seed=0)
    assert count >= 60
    assert misjudged == []


def test_random_programs_pass_and_their_resolution_is_true():
    alarms, planted, missed = programs.trials(range(100))
    assert alarms == []
    assert len(missed) <= len(planted) / 100


def test_a_failure_is_shrunk_and_reads_well(cli):
    report = cli.run(
        "check",
        "wrong_gradients.py::*last_partial_tile",
        "--dtype",
        "float32",
        "--checks",
        "gradient",
        cwd=corpus.FOLDER,
        status=1,
    ).stdout
    assert re.match(
        r"FAIL  \S+last_partial_tile  float32 cpu  cols=1 rows=129\n"
        r"  gradient of `input` is wrong: d output\[128, 0\] / d input\[128, 0\], at .*\n"
        r"    backward gives 0, finite differences give \S+ ± \S+\n"
        r"  Only this entry is affected.\n"
        r"  This is measured in float64, and float32 gives the same gradient.\n"
        r"  rows=128 passes.\n"
        r"  Replay: gradgate replay \w{8}-1\n",
        report,
    ), report


def test_exhaustive_mode(cli):
    arguments = ["--exhaustive", "--dtype", "float64", "--checks", "gradient,forward-mode"]
    run = cli.json(
        "check",
        "awkward.py::relu_at_zero",
        "awkward.py::float32_inside",
        "awkward.py::packed",
        *arguments,
        cwd=corpus.FOLDER,
    )
    assert (
        min(r["checks"][0]["backward_calls"] for r in run["results"] if "inside" in r["subject"])
        >= 8 * 16
    )


def f64(values):
    return torch.tensor(values, dtype=torch.float64)


def twice(function, x, tangent):
    return jvp(lambda x: jvp(function, (x,), (tangent,))[1], (x,), (tangent,))[1].sum()


def ctc(x):
    return F.ctc_loss(x, torch.tensor([[1]]), [2], [1], reduction="sum")


# What PyTorch gives, and the right value. Once PyTorch is mended, gradgate must pass the case.
PYTORCH = {
    "gradient.ctc_loss": (lambda: grad(ctc)(f64([[[math.log(1 / 3)] * 3]] * 2))[0, 0, 2], 0),
    "gradient.hardshrink": (lambda: grad(lambda x: F.hardshrink(x, 0))(f64(0)), 1),
    "precision.norm": (lambda: grad(torch.linalg.norm)(torch.tensor([3e19, 4e19]))[0], 0.6),
    "gradient.scatter_add": (
        lambda: grad(lambda s: s.new_zeros(2, 3).scatter_add(0, torch.tensor([[0, 1]]), s).sum())(
            f64([[1] * 3] * 2)
        )[0, 1],
        1,
    ),
    "forward-mode.cholesky_inverse": (
        lambda: jvp(
            torch.cholesky_inverse, (f64([[1.5, 0], [0.8, 2.2]]),), (f64([[1, 0], [0, 0]]),)
        )[1].sum(),
        -0.524028,
    ),
    "forward-over-forward.det": (
        lambda: twice(torch.linalg.det, f64([[3, 1], [2, 5]]), f64([[1, 0], [0, 1]])),
        2,
    ),
    "forward-over-forward.layer_norm": (
        lambda: twice(
            lambda x: F.layer_norm(x, (2,), f64([1, 3]), eps=0.25), f64([1, 0]), f64([1, 0])
        ),
        1.060660,
    ),
    "second-order.sinc": (lambda: grad(grad(torch.sinc))(f64(0)), -(math.pi**2) / 3),
}


def test_pytorchs_own_faults_are_flagged_exactly_while_they_last(cli):
    def broken(compute, right):
        try:
            return compute().item() != pytest.approx(right, abs=1e-5)
        except RuntimeError:
            return True

    found = corpus.failures(cli, ["pytorch.py"])
    assert {name: bool(failed) for name, failed in found.items()} == {
        name: broken(*pinned) for name, pinned in PYTORCH.items()
    }
    for name in ("gradient.hardshrink", "second-order.sinc"):
        for check in found[name][:1]:
            mismatch = check["mismatch"]
            # A second derivative is scaled by the upstream gradient, which lies in [0.5, 1].
            assert 0.49 < abs(mismatch["expected"] / PYTORCH[name][1]) < 1.01
