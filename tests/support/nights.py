"""A schedule whose code goes wrong and gets slower overnight."""

from tests.support.planted import write_cases

# Markup, a template's syntax and a label's quotes. A slash would begin a case's name.
NAME = """<img src=x onerror=alert(1)>&amp; "{{ 7 }}' größe\\n"""
ERROR = "</pre></script><script>alert(2)</script><!-- \x1b[31m"
CASES = """
declare("timed", {steps})
declare({name!r}, 2, slope={slope})
declare("long_wrong", 2, slope=3)

@gradgate.case()
def raising(make):
    raise ValueError({error!r})
"""
# The machine may be busy, so the slowdown is large and the threshold wide.
SUITE = """
checks: {subjects: [cases.py, nn.ReLU], kinds: gradient, dtypes: [float64, float32]}
timings: {subjects: "cases.py::timed", phases: [forward, backward], threshold: 200%, budget: 0.05s}
"""


def night(cli, *, bad):
    """Stores that night's code as the schedule `nightly`, and returns its run."""
    cases = CASES.format(name=NAME, error=ERROR, steps=200 if bad else 2, slope=3 if bad else 2)
    write_cases(cli.folder / "cases.py", cases)
    (cli.folder / "nightly.yaml").write_text(SUITE)
    add = ["schedule", "add", "nightly", "nightly.yaml", "--cron", "0 2 29 2 *", "--replace"]
    cli.run(*add, "--label", f"note={NAME}")
    return cli.json("schedule", "trigger", "nightly", status=1)
