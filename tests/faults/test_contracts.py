"""Each declaration of a case settles the failure that names it, and excuses nothing beyond itself."""

import re
import shutil

import pytest

from tests.faults import corpus

CASES = """
import torch
import torch.nn.functional as F
from gradgate import Call, case
from kit import custom, first_order
from torch import nn


def declare(name, call, **options):
    case(name=name, dtypes=("float64", "float32"), **options)(call)


def sine(error):
    return first_order(torch.sin, lambda g, x: g * x.cos() * (1 + error))


def scales_in_place(g, x, y):
    if WRONG:
        y.data.add_(1)
    return g.contiguous().mul_(2), g * 0


class Distillation(nn.Module):
    def __init__(self):
        super().__init__()
        self.student, self.teacher = nn.Linear(4, 3), nn.Linear(4, 3)

    def forward(self, x):
        with torch.no_grad():
            target = self.teacher(x)
        return F.mse_loss(self.student(x.detach() if WRONG else x), target)


declare("accuracy", lambda make: Call(sine(3e-3 if WRONG else 3e-4), make(12), **CALL))
declare("overwrites", lambda make: Call(first_order(lambda x, y: 2 * x, scales_in_place), (make(12), make(12)), **CALL))
declare("stop_gradient", lambda make: Call(Distillation(), make(5, 4), **CALL))
once = custom(torch.sin, lambda g, x: g * (x.cos().detach() + 0 * x) * (1.01 if WRONG else 1))
declare("checks", lambda make: Call(once, make(12)), **CASE)
"""


def write_cases(cli, wrong=False, call="", case=""):
    shutil.copy(corpus.FOLDER / "kit.py", cli.folder)
    header = f"WRONG, CALL, CASE = {wrong}, dict({call}), dict({case})"
    (cli.folder / "cases.py").write_text(header + CASES)


@pytest.mark.parametrize("contract", ["accuracy", "overwrites", "stop_gradient", "checks"])
def test_the_printed_line_settles_the_failure_and_a_wrong_op_still_fails(cli, contract):
    def check(line, wrong, status):
        write_cases(cli, wrong, **{"case" if contract == "checks" else "call": line})
        return cli.run("check", f"cases.py::{contract}", status=status).stdout

    report = check("", wrong=False, status=1)
    (line,) = set(re.findall(rf"give the (?:Call|case) ({contract}=.*)\.$", report, re.MULTILINE))
    check(line, wrong=False, status=0)
    check(line, wrong=True, status=1)


def test_a_name_that_matches_nothing_is_an_error(cli):
    write_cases(cli, call="stop_gradient=['techer']")
    report = cli.run("check", "cases.py::stop_gradient", status=4).stdout
    assert "stop_gradient='techer' names none of x, student.weight" in report


def test_pytorchs_own_samples_are_subjects(cli):
    run = cli.json("check", "torch:ops.erf", "torch:nn.Softsign")
    assert {result["subject"] for result in run["results"]} == {
        "torch:ops.erf",
        "torch:nn.Softsign",
    }
    assert set(run["verdicts"]) == {"pass"}
