"""Runs whatever the folder lacks, side by side, each run in a process of its own."""

import sys
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field

from benchmarks.records import (
    Bambi,
    Brms,
    Case,
    Effort,
    Handwritten,
    Programs,
    Sampled,
    Tool,
    fingerprint,
)
from benchmarks.results import Result, Store
from benchmarks.sampling import sample

_FULL_DRAWS = 1000
_SMOKE = 15


@dataclass(frozen=True)
class Session:
    store: Store
    programs: Programs
    seeds: int
    jobs: int
    redo: Collection[str]
    skip: Collection[str]
    is_smoke: bool
    failures: list[str] = field(default_factory=list)

    def fail(self, name: str, error: Exception) -> str:
        self.failures.append(name)
        say(f"{name} failed: {error}")
        return "it failed"


@dataclass(frozen=True)
class Run:
    case: Case
    tool: Tool
    effort: Effort
    inputs: str

    @property
    def name(self) -> str:
        return f"{self.case.key}_{self.tool.key}_{self.effort.seed}"


@dataclass
class Row:
    """One tool on one case."""

    tool: Tool
    results: list[Result] = field(default_factory=list)
    excuse: str = ""
    """Why a seed was not run."""


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def measure(cases: Sequence[Case], session: Session) -> dict[str, dict[str, Row]]:
    """By the keys of the case and the tool."""
    rows = {case.key: {tool.key: Row(tool) for tool in case.tools} for case in cases}
    waiting = []
    for run in (run for case in cases for run in _runs(case, session)):
        row, kept = rows[run.case.key][run.tool.key], session.store.read(run.name, run.inputs)
        if kept and run.tool.key not in session.redo:
            row.results.append(Result(**kept))
        elif excuse := _excuse(run.tool, session):
            row.excuse = excuse
        else:
            waiting.append(run)
    waiting.sort(key=lambda run: -run.tool.seconds)
    with ProcessPoolExecutor(session.jobs, max_tasks_per_child=1) as pool:
        futures = {pool.submit(_sample, run, session.programs): run for run in waiting}
        try:
            for done, future in enumerate(as_completed(futures), 1):
                run = futures[future]
                row = rows[run.case.key][run.tool.key]
                try:
                    result = Result.of(future.result(), run.effort)
                except Exception as error:
                    row.excuse = session.fail(run.name, error)
                    continue
                session.store.write(run.name, run.inputs, result)
                row.results.append(result)
                figures = f"ESS {result.least_ess:.0f} in {result.cpu_seconds:.1f} s"
                say(f"{done}/{len(waiting)} {run.name}: {figures}")
        finally:
            pool.shutdown(cancel_futures=True)
    return rows


def _sample(run: Run, programs: Programs) -> Sampled:
    return sample(run.case, run.tool.recipe, run.effort, programs)


def _runs(case: Case, session: Session) -> Iterator[Run]:
    table = "".join(frame.to_csv() for frame in (case.table(), *case.matrices().values()))
    for tool in case.tools:
        recipe = tool.recipe
        text = (recipe.code, recipe.engine) if isinstance(recipe, Handwritten) else recipe
        for seed in range(1, session.seeds + 1):
            effort = effort_of(tool, seed, session)
            yield Run(case, tool, effort, fingerprint(case.model, table, text, effort))


def effort_of(tool: Tool, seed: int, session: Session) -> Effort:
    if session.is_smoke:
        return Effort(1, _SMOKE, _SMOKE, seed)
    # Only programs that Stan runs as they stand are shortened, and it warms up for 1000.
    return Effort(tool.chains, tool.draws, None if tool.draws == _FULL_DRAWS else tool.draws, seed)


def _excuse(tool: Tool, session: Session) -> str:
    if tool.key in session.skip:
        return "skipped"
    if isinstance(tool.recipe, Brms) and not session.programs.rscript:
        return "no Rscript with brms"
    if isinstance(tool.recipe, Bambi) and not session.programs.bambi_python:
        return "no Python with Bambi and nutpie"
    if getattr(tool.recipe, "engine", "") == "cmdstan" and not session.programs.has_cmdstan:
        return "no CmdStan"
    return ""
