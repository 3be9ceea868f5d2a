"""A part of what `./dev bench conditions` measures: no verdict depends on the clock or the order."""

import textwrap

from tests.faults import conditions

LATE = ["false_passes.py::wrong.at_a_real_width", "wrong_gradients.py::*stops_at_a_block"]
F64 = ("--dtype", "float64")
SLOW = """
import time, torch
from gradgate import Call, case

def declare(name, slope):
    def slow(x):
        time.sleep(1000 if len(x) > 100 else 0)
        return x.sin() + (slope - 1) * (x - x.detach())

    case(name=name, sizes={"n": 4})(lambda make, n: Call(slow, (make(n),)))

declare("right_so_far", 1)
declare("wrong_at_once", 2)
"""


def test_a_busy_core_finds_the_same_faults(cli):
    assert set(conditions.beside_busy_loops(cli, *LATE, *F64).values()) == {"VERDICT_FAIL"}


def test_a_timeout_keeps_the_findings_and_names_what_was_not_reached(cli):
    (cli.folder / "slow.py").write_text(SLOW)
    run = cli.json("check", "slow.py", *F64, "--timeout", "4s", status=1)
    right, wrong = sorted(run["results"], key=lambda result: result["subject"])
    assert (right["verdict"], wrong["verdict"]) == ("VERDICT_INCONCLUSIVE", "VERDICT_FAIL")
    for words in ("n=127", "Not finished: the sweep of n, forward-mode", "--timeout"):
        assert words in right["message"]
    assert "gradient of `x` is wrong" in wrong["checks"][0]["message"]


def test_no_order_changes_a_verdict(cli):
    some = ["awkward.py::[a-d]*", "wrong_otherwise.py::precision.float32*", "everyday.py::flash"]
    alone = conditions.verdicts(cli, *some, "--dtype", "float32")
    orders = [conditions.shuffled(cli, some, seed, "--dtype", "float32") for seed in range(2)]
    assert list(orders[0]) != list(orders[1])
    assert orders[0] == orders[1]
    assert alone.items() <= orders[0].items()


def test_what_a_file_sets_on_import_holds_for_its_cases_alone(cli):
    probe = """
        import os, torch, gradgate
        %s

        @gradgate.case
        def probe(make):
            assert (torch.get_default_dtype(), os.environ.get("MODE")) == %s
            return gradgate.Call(torch.sin, (make(3),))
    """
    (cli.folder / "setup.py").write_text(
        "import os, torch\ntorch.set_default_dtype(torch.float64)\nos.environ['MODE'] = 'a'\n"
    )
    files = {
        "first.py": ("import setup", "(torch.float64, 'a')"),
        "plain.py": ("", "(torch.float32, None)"),
        "second.py": ("import setup", "(torch.float64, 'a')"),
    }
    for name, parts in files.items():
        (cli.folder / name).write_text(textwrap.dedent(probe) % parts)
    assert cli.json("check", *files, "--slots", 1)["verdicts"] == {"pass": 9}


def test_a_function_that_its_author_compiled_never_runs_eagerly(cli):
    (cli.folder / "cases.py").write_text(
        textwrap.dedent("""
        import torch, gradgate

        @torch.compile(backend="eager", dynamic=False)
        def miscompiled(x):
            return x + (torch.compiler.is_compiling() and len(x) > 200)

        @gradgate.case(sizes={"n": 4})
        def late(make, n):
            return gradgate.Call(miscompiled, (make(n),), reference=torch.clone)
        """)
    )
    (result,) = cli.json("check", "cases.py", *F64, "--checks", "forward", status=1)["results"]
    assert result["checks"][0]["sizes"] == {"n": 201}
    disabled = {**cli.env, "TORCHDYNAMO_DISABLE": "1"}
    flags = ("--variant", "compiled", "--checks", "forward")
    assert (
        "compiled nothing"
        in cli.run("check", "cases.py", *F64, *flags, status=4, env=disabled).stdout
    )
