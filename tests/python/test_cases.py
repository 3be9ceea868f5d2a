"""Users' case files, through the CLI."""

import textwrap
from pathlib import Path

import pytest
import torch

from tests.support.examples import check_examples
from tests.support.service import ROOT

HEADER = "import os, sys, time, torch, gradgate\nfrom gradgate import Call, case\n"
F64 = ("--dtype", "float64")


def write(cli, name, source, header=HEADER):
    path = cli.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + textwrap.dedent(source))
    return name


def by_name(run):
    return {result["subject"].split("::")[-1]: result for result in run["results"]}


def verdicts(run):
    return {
        name: result["verdict"][len("VERDICT_") :].lower() for name, result in by_name(run).items()
    }


@pytest.mark.parametrize("where", ["local", "fleet"])
def test_the_examples_pass_and_their_twins_fail(cli, where):
    if where == "fleet":
        cli.start_server()
        cli.start_worker(slots=2)
    check_examples(cli, ROOT / "bazel-bin")


def test_each_part_of_the_function_contract(cli):
    run = cli.json("check", Path(__file__).with_name("contract.py"), status=1)
    found = {(r["subject"], r["case"], r["verdict"]) for r in run["results"]}
    subjects = {subject for subject, _, _ in found}
    assert len(subjects) == 16
    assert found == {(s, "right", "VERDICT_PASS") for s in subjects} | {
        (s, "wrong", "VERDICT_FAIL") for s in subjects
    }


def test_trouble_in_users_code_costs_only_its_own_result(cli):
    write(cli, "unimportable.py", "import no_such_module")
    write(
        cli,
        "cases.py",
        """
        def subject(name, action):
            case(name=name)(lambda make: Call(lambda x: (action(), x.sin())[1], (make(3),)))

        subject("a_segfault", lambda: (print("last words"), __import__("ctypes").string_at(0)))
        subject("b_abort", os.abort)
        subject("c_exit", lambda: sys.exit(3))
        subject("d_hang", lambda: time.sleep(1000))
        subject("e_flood", lambda: os.write(1, b"\\xff" * 1_000_000))
        subject("f_memory", lambda: torch.empty(2**50))
        subject("z_fine", lambda: None)

        @case
        def g_set_up(make):
            return {}["missing"]
    """,
    )
    run = cli.json(
        "check",
        "unimportable.py",
        "cases.py",
        *F64,
        "--timeout",
        "10s",
        "--slots",
        2,
        "--checks",
        "forward",
        status=1,
    )
    assert verdicts(run) == {
        "unimportable.py": "error",
        "a_segfault": "crash",
        "b_abort": "crash",
        "c_exit": "error",
        "d_hang": "timeout",
        "e_flood": "pass",
        "f_memory": "crash",
        "g_set_up": "error",
        "z_fine": "pass",
    }
    results = by_name(run)
    assert "No module named 'no_such_module'" in results["unimportable.py"]["message"]
    assert (results["a_segfault"]["signal"], results["b_abort"]["signal"]) == ("SIGSEGV", "SIGABRT")
    assert "last words" in results["a_segfault"]["output"]
    assert "SystemExit: 3" in results["c_exit"]["message"]
    assert 'return {}["missing"]' in results["g_set_up"]["message"]
    for name in ("a_segfault", "d_hang"):
        assert "cases.py" in results[name]["output"]


def test_declarations(cli):
    write(
        cli,
        "cases.py",
        """
        def wrong(make):
            return Call(lambda x: x * x.detach(), (make(3),))

        def right(make):
            return Call(torch.sin, (make(3),))

        case(name="known", known_issue="tracker/1")(wrong)
        case(name="known_elsewhere", known_issue=gradgate.KnownIssue("tracker/2", checks="layout"))(wrong)
        case(name="mended", known_issue="tracker/3")(right)
        case(name="half_only", dtypes="float16")(right)
        case(name="gpu_only", devices="cuda")(right)
        case(name="refuses")(lambda make: Call(lambda x: x @ torch.ones(3), (make(3),)))
        case(name="rejects", raises="must be a matrix")(lambda make: Call(torch.mm, (make(3), make(3))))
    """,
    )
    run = cli.json("check", "cases.py", *F64, "--device", "cpu", status=1)
    assert verdicts(run) == {
        "known": "known_issue",
        "known_elsewhere": "fail",
        "mended": "pass",
        "half_only": "skipped",
        "gpu_only": "skipped",
        "refuses": "skipped",
        "rejects": "pass",
    }
    assert "did not show: tracker/3" in by_name(run)["mended"]["message"]
    assert [r["dtype"] for r in cli.json("check", "cases.py::half_only")["results"]] == [
        "DTYPE_FLOAT16"
    ]
    assert "did you mean mended?" in cli.run("check", "cases.py::mendd", status=2).stderr


def test_a_fleet_gets_the_files_and_keeps_them_for_a_replay(cli):
    cli.start_server()
    cli.start_worker(env={**cli.env, "GRADGATE_TOKEN": (cli.home / "token").read_text()})
    torch.save(torch.tensor([0.5, 1.5], requires_grad=True), cli.folder / "captured batch.pt")
    write(cli, "my ops/kernels/square.py", "def square(x): return x * x.detach()")
    write(
        cli,
        "my ops/cases.py",
        f"""
        from kernels.square import square
        assert "GRADGATE_TOKEN" not in os.environ and not __file__.startswith({str(cli.folder)!r})
        torch.left_behind = True

        @case
        def captured(make):
            return Call(square, (torch.load("captured batch.pt"),))
    """,
    )
    (result,) = cli.json(
        "check", "my ops/cases.py", "--include", "captured batch.pt", *F64, status=1
    )["results"]
    (cli.folder / "my ops/kernels/square.py").unlink()
    (again,) = cli.json("replay", result["id"], "--save", "bad.pt", status=1)["results"]
    assert [c["message"] for c in again["checks"]] == [c["message"] for c in result["checks"]]
    assert "the files as they were" in cli.run("replay", result["id"], status=1).stderr
    saved = torch.load(cli.folder / "bad.pt")
    assert saved["x"].tolist() == [0.5, 1.5]
    assert saved["grad_output"].count_nonzero() == 1

    write(
        cli,
        "next.py",
        """
        assert not hasattr(torch, "left_behind")
        case(name="fine")(lambda make: Call(torch.sin, (make(3),)))
    """,
    )
    cli.run("check", "next.py", *F64)


def test_too_much_is_refused_at_once(cli):
    with (cli.folder / "big.bin").open("wb") as file:
        file.truncate(2**30)
    assert "512 MiB" in cli.run("check", "nn.ReLU", "--include", "big.bin", status=2).stderr


def test_kernelbench_files(cli):
    source = """
        import torch

        class Model(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                self.linear = torch.nn.Linear(width, width)

            def forward(self, x):
                return self.linear(x).tanh()

        class ModelNew(Model):
            def forward(self, x):
                return %s

        def get_inputs(): return [torch.randn(4, 8)]
        def get_init_inputs(): return [8]
    """
    write(
        cli,
        "right.py",
        source % "torch.addmm(self.linear.bias, x, self.linear.weight.T).tanh()",
        "",
    )
    write(cli, "wrong.py", source % "(x @ self.linear.weight.T).tanh()", "")
    run = cli.json("check", "right.py", "wrong.py", status=1)
    assert {(r["subject"], r["verdict"]) for r in run["results"]} == {
        ("right.py::ModelNew", "VERDICT_PASS"),
        ("wrong.py::ModelNew", "VERDICT_FAIL"),
    }


def test_variants_are_held_against_eager(cli):
    write(
        cli,
        "cases.py",
        """
        from torch._decomp import decomposition_table
        decomposition_table[torch.ops.aten.silu_backward.default] = lambda grad, x: grad

        case(name="sound")(lambda make: Call(lambda x: x.softmax(-1).tanh(), (make(2, 3),)))
        case(name="miscompiled")(lambda make: Call(lambda x: x + torch.compiler.is_compiling(), (make(3),)))
        case(name="misdecomposed")(lambda make: Call(torch.nn.functional.silu, (make(3),)))
    """,
    )

    def failing(*arguments):
        run = cli.json("check", *arguments, *F64, "--slots", 1, "--timeout", "15m", status=1)
        assert {r["verdict"] for r in run["results"]} == {"VERDICT_PASS", "VERDICT_FAIL"}
        return [
            (r["subject"], r["variant"]) for r in run["results"] if r["verdict"] == "VERDICT_FAIL"
        ]

    assert failing("cases.py", "--variant", "eager,decomposed") == [
        ("cases.py::misdecomposed", "VARIANT_DECOMPOSED")
    ]
    assert failing("cases.py::sound", "cases.py::miscompiled", "--variant", "compiled") == [
        ("cases.py::miscompiled", "VARIANT_COMPILED")
    ]


def test_a_file_as_windows_saves_it(cli):
    source = HEADER + "case(name='größe')(lambda make: Call(torch.sin, (make(3),)))\n"
    (cli.folder / "cases.py").write_text(source, encoding="utf-8-sig", newline="\r\n")
    assert cli.run("list", "cases.py").stdout == "cases.py::größe\n"
