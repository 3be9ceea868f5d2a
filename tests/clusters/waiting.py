"""A run that is in the middle of its one case until a test lets it go on."""

from tests.support.service import wait_until

SOURCE = """
import gradgate, pathlib, time, torch

@gradgate.case()
def waits(make):
    folder = pathlib.Path({folder!r})
    (folder / "started").touch()
    while not (folder / "go").exists():
        time.sleep(0.02)
    return gradgate.Call(torch.sin, (make(3),))
"""


def start_a_case_that_waits(cli):
    """Returns the run's id once the case has started. It waits for the file `go`."""
    (cli.folder / "cases.py").write_text(SOURCE.format(folder=str(cli.folder)))
    flags = ("--dtype", "float64", "--checks", "gradient", "--timeout", "5m", "--detach")
    run = cli.run("check", "cases.py", *flags).stdout.strip()
    wait_until((cli.folder / "started").exists)
    return run
