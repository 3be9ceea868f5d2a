"""Planted faults, awkward subjects and random programs, on many seeds."""

import tempfile

from tests.faults import corpus, programs
from tests.support.service import Gradgate

SEEDS = range(20)
PROGRAMS = range(2000)


def main():
    with tempfile.TemporaryDirectory() as folder, Gradgate(folder) as cli:
        for seed in SEEDS:
            faults, missed = corpus.planted(cli, seed)
            correct, wrong = corpus.awkward(cli, seed)
            paired, misjudged = corpus.false_passes(cli, seed)
            names = [results[0]["subject"] for results in wrong + misjudged]
            print(
                f"seed {seed}: of {faults} faults, missed {missed}; of {correct} correct and {paired} paired, misjudged {names}",
                flush=True,
            )
    alarms, planted, missed = programs.trials(PROGRAMS)
    print(f"{len(PROGRAMS)} programs, not passed {alarms}")
    print(f"{len(planted)} faults the size of the resolution, {len(missed)} missed: {missed}")
