"""What the service adds to each case of a large file, beyond the time that the case reports."""

import tempfile
import time

from tests.support.service import Gradgate

SOURCE = """
import gradgate, torch
for n in range({}):
    gradgate.case(name=f"case{{n}}")(lambda make: gradgate.Call(torch.sin, (make.tensor([1, 2]),)))
"""


def overhead(cli, count, *flags):
    (cli.folder / "cases.py").write_text(SOURCE.format(count))
    start = time.perf_counter()
    cli.run("list", "cases.py")
    listed = time.perf_counter()
    run = cli.json("check", "cases.py", "--dtype", "float64", "--checks", "gradient", *flags)
    return listed - start, time.perf_counter() - listed - sum(
        result["seconds"] for result in run["results"]
    )


def main():
    for where in ("local", "server"):
        with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
            flags = ("--slots", 1) if where == "local" else ()
            if where == "server":
                cli.start_server()
                cli.start_worker()
            # Starting Python, which a run does once.
            fixed = overhead(cli, 1, *flags)
            for count in (2000, 20_000):
                listing, checking = overhead(cli, count, *flags)
                print(
                    f"{where}, {count} cases: list {listing:.2f} s; check {checking:.2f} s beyond the cases' own time,"
                    f" or {1e3 * (checking - fixed[1]) / count:.2f} ms a case beyond the {fixed[1]:.2f} s of one case"
                )
