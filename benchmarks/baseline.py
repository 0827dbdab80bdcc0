"""Measures this checkout beside the stangen of another Python, the two taking turns."""

import sys
from collections.abc import Sequence

from benchmarks.records import Case, Stangen
from benchmarks.results import Result
from benchmarks.running import Session, effort_of, say
from benchmarks.sampling import sample_stangen


def beside(python: str, case: Case, session: Session) -> tuple[Sequence[Result], Sequence[Result]]:
    """Our results and the baseline's, seed by seed. Nothing runs at the same time, or is reused."""
    table = case.table()
    ours: list[Result] = []
    theirs: list[Result] = []
    turns = [(sys.executable, ours), (python, theirs)]
    for seed in range(1, session.seeds + 1):
        effort = effort_of(case.tools[0], seed, session)
        for program, results in turns:
            sampled = sample_stangen(program, case, table, Stangen(), effort)
            results.append(Result.of(sampled, effort))
        turns.reverse()
        say(f"{case.key} {seed}: {ours[-1].cpu_seconds:.2f} s beside {theirs[-1].cpu_seconds:.2f}")
    return ours, theirs
