"""The rnn.* subjects, through the real CLI."""

import re


def test_the_whole_family_passes(cli):
    run = cli.json("check", "rnn.*", "--dtype", "float32", "--checks", "forward,gradient,purity")
    assert {result["verdict"] for result in run["results"]} == {"VERDICT_PASS"}
    assert len({result["subject"] for result in run["results"]}) == 13


def test_bench_ranks_the_family(cli):
    sizes = "--size=sequence=20,batch=2,input=8,hidden=8"
    text = cli.run("bench", "rnn.*", sizes, "--budget", "20ms", "--phase", "forward").stdout
    ratios = [float(ratio) for ratio in re.findall(r"^rnn\..* ([\d.]+)x", text, re.MULTILINE)]
    assert len(ratios) == 14
    assert ratios == sorted(ratios)
    assert ratios[0] == 1
