"""Dispatcher operators, with no case file."""

import pytest


@pytest.mark.parametrize(
    "arguments",
    [
        "aten::gelu 8x64 approximate=tanh",
        "aten::add 3x4 4 alpha=0.5",
        "aten::add.Scalar 3x4 2",
        "aten::log 5:0.1..",
        "aten::cat 2x3,4x3 0",
        "aten::conv2d 1x2x5x5 3x2x3x3 none 2",
        "aten::index_select 5x3 0 4:int:0..4",
        "aten::where 3:bool 3 scalar",
        "aten::relu_ [[-1,0],[2,3]]",
        "aten::sum 3x4 dim=[0,1] keepdim=true",
    ],
)
def test_arguments_are_read_against_the_schema(cli, arguments):
    name, *inputs = arguments.split()
    flags = [f"--input={value}" for value in inputs]
    run = cli.json("check", f"op:{name}", *flags, "--dtype", "float64", "--checks", "gradient")
    assert run["verdicts"] == {"pass": 1}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("op:aten::gleu --input 8", "unknown operator 'aten::gleu'; did you mean aten::g"),
        ("op:aten::gelu", "`self` needs an --input"),
        ("op:aten::gelu --input 8y4", "'8y4' is no tensor"),
        ("op:aten::gelu --input [[1],[2,3]]", "is no tensor"),
        ("op:aten::gelu --input 8 --input aproximate=tanh", "did you mean approximate?"),
        ("op:a::b --library home/gradgate.db", "cannot load home/gradgate.db"),
    ],
)
def test_a_mistake_is_explained(cli, arguments, said):
    assert said in cli.run("check", *arguments.split(), status=2).stderr
