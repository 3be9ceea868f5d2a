"""The guide's code and commands, as they are printed."""

import re
import shlex

from tests.support.service import ROOT

GUIDE = (ROOT / "docs/your-own-op.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def test_each_command_prints_what_the_guide_shows(cli):
    (cli.folder / "cases.py").write_text(blocks("python")[0])
    sessions = "".join(blocks("console")).split("$ gradgate ")[1:]
    assert len(sessions) >= 4
    for session in sessions:
        command, *lines = session.splitlines()
        printed = cli.run(*shlex.split(command), status=int(lines[0].startswith("FAIL"))).stdout
        for line in lines:
            assert line.removesuffix("...").strip() in printed


def test_the_pytest_example():
    defined = {}
    exec(blocks("python")[1], defined)
    defined["test_sine"]()
