"""The whole catalogue on five seeds, under default settings and with every check."""

import itertools
import tempfile

from tests.support.service import Gradgate

SEEDS = range(5)
SOUND = ("VERDICT_PASS", "VERDICT_SKIPPED", "VERDICT_KNOWN_ISSUE")


def main():
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        for flags, seed in itertools.product(([], ["--checks", "all"]), SEEDS):
            run = cli.json("check", "nn.*", "decomp.*", *flags, "--seed", seed, status=None)
            print("seed", seed, *flags, run["verdicts"], flush=True)
            for result in run["results"]:
                if result["verdict"] not in SOUND:
                    print("  ", *(result[key] for key in ("verdict", "subject", "case", "dtype")))
