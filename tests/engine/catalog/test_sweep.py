"""A bounded part of the sweep, through the real CLI. `./dev bench catalog` runs all of it."""

import collections
from pathlib import Path

import pytest

MODULES = Path(__file__).with_name("modules.txt").read_text().split()
WELL = {"VERDICT_PASS", "VERDICT_KNOWN_ISSUE"}


def verdicts(run):
    found = collections.defaultdict(set)
    for result in run["results"]:
        found[result["subject"]].add(result["verdict"])
    return found


def test_every_module_and_a_hundred_decompositions_are_listed(cli):
    assert sorted(cli.run("list", "nn.*").stdout.split()) == MODULES
    assert len(cli.run("list", "nn.*", "--cases").stdout.split()) >= 1000
    assert len(cli.run("list", "decomp.*").stdout.split()) >= 100


def test_every_case_of_every_module_is_sound_in_float64(cli):
    run = cli.json("check", "nn.*", "--dtype", "float64", "--checks", "forward,gradient,errors")
    found = verdicts(run)
    assert sorted(found) == MODULES
    # An older PyTorch lacks this one.
    assert found.pop("nn.LinearCrossEntropyLoss") in ({"VERDICT_PASS"}, {"VERDICT_SKIPPED"})
    assert set().union(*found.values()) <= WELL


def test_every_decomposition_agrees_with_its_operator_and_with_finite_differences(cli):
    cases = ["decomp.*/default", "decomp.upsample*/size", "decomp.*/as_backward"]
    run = cli.json("check", *cases, "--dtype", "float64", "--checks", "forward,gradient")
    found = verdicts(run)
    assert sorted(found) == sorted(cli.run("list", "decomp.*").stdout.split())
    assert set().union(*found.values()) == {"VERDICT_PASS"}


@pytest.mark.parametrize("dtype", ["bfloat16", "complex64"])
def test_narrow_types_pass_every_default_check(cli, dtype):
    cases = ["nn.Conv1d/groups", "nn.Tanh/no_batch", "nn.L1Loss/sum", "decomp.tanh_backward"]
    found = verdicts(cli.json("check", *cases, "--dtype", dtype))
    assert list(found.values()) == [{"VERDICT_PASS"}] * len(cases)


def test_a_known_issue_excuses_one_check_of_one_case(cli):
    run = cli.json("check", "nn.CTCLoss/leaf", "nn.CTCLoss/sum", "--dtype", "float64")
    results = {result["case"]: result for result in run["results"]}
    assert results["sum"]["verdict"] == "VERDICT_PASS"
    checks = {check["kind"]: check["verdict"] for check in results["leaf"]["checks"]}
    assert checks["CHECK_FORWARD"] == "VERDICT_PASS"
    assert checks["CHECK_GRADIENT"] == "VERDICT_KNOWN_ISSUE"
    assert "log_softmax" in results["leaf"]["message"]


@pytest.mark.parametrize("seed", range(5))
def test_a_norm_may_magnify_the_rounding_of_a_sum_of_equal_values(cli, seed):
    flags = ["--dtype", "float32", "--mode", "train", "--checks", "layout", "--seed", seed]
    assert cli.json("check", "nn.BatchNorm3d/channels_last", *flags)["verdicts"] == {"pass": 1}


@pytest.mark.parametrize("seed", range(5))
def test_a_saturated_output_of_faint_weight_keeps_its_allowances(cli, seed):
    flags = ["--dtype", "float64", "--checks", "gradient", "--seed", seed]
    assert cli.json("check", "nn.LSTM/no_batch_state", *flags)["verdicts"] == {"pass": 1}
