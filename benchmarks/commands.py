"""The measurements of whole commands, which run one at a time: a cold start, and large data."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import tables
from benchmarks.records import HERE, fingerprint
from benchmarks.running import Session, say
from benchmarks.sampling import run
from stangen.engines.job import usable_cores

ROWS = (100_000, 1_000_000)
_SECONDS_BETWEEN_LOOKS = 0.02


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float | None = None


Timings = list[Timing] | str
"""Or why there are none."""


def cold_start(session: Session) -> dict[str, Timings]:
    """Wall time from a new process to the printed summary, at each tool's defaults."""
    with tempfile.TemporaryDirectory() as folder:
        table, programs = Path(folder, "sleepstudy.csv"), session.programs
        tables.sleepstudy().to_csv(table, index=False)
        formula = "Reaction ~ Days + (Days | Subject)"
        ours = partial(_wall, sys.executable, "-m", "stangen", "fit", formula, "--data", table)
        found = {"stangen": _repeat(session, "cold", "stangen", session.seeds, ours)}
        if not (programs.rscript and programs.has_cmdstan):
            return found | {"brms": "no Rscript with brms, or no CmdStan"}
        script = HERE / "peers" / "brms_cold.R"
        theirs = partial(_wall, programs.rscript, script, table, str(usable_cores()))
        return found | {"brms": _repeat(session, "cold", "brms-cmdstan", 1, theirs)}


def scaling(session: Session) -> dict[int, Timings]:
    sizes = [rows // 100 if session.is_smoke else rows for rows in ROWS]
    return {
        rows: _repeat(session, f"scaling-{rows}", "stangen", 1, partial(_first_gradient, rows))
        for rows in sizes
    }


def _repeat(
    session: Session, case: str, tool: str, times: int, measure: Callable[[], Timing]
) -> Timings:
    found = []
    for name in (f"{case}_{tool}_{i + 1}" for i in range(times)):
        inputs = fingerprint(case)
        if tool not in session.redo and (kept := session.store.read(name, inputs)):
            found.append(Timing(**kept))
            continue
        if tool in session.skip:
            return found or "skipped"
        try:
            found.append(measure())
        except RuntimeError as error:
            return session.fail(name, error)
        session.store.write(name, inputs, found[-1])
        say(f"{name}: {found[-1].seconds:.1f} s")
    return found


def _wall(*command: str | Path) -> Timing:
    started = time.perf_counter()
    run(*command)
    return Timing(time.perf_counter() - started)


def _first_gradient(rows: int) -> Timing:
    """The memory is the most that stangen and its engine hold together."""
    import psutil

    command = [sys.executable, "-m", "benchmarks.first_gradient", str(rows)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=HERE.parent) as process:
        watched, peak = psutil.Process(process.pid), 0
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [watched, *watched.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        output = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"exit status {process.returncode}")
    return Timing(json.loads(output), peak / 1e6)
