"""One timed run of one tool. Each is meant for a fresh process, so that nothing is remembered."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.records import (
    HERE,
    Array,
    Bambi,
    Brms,
    Case,
    Effort,
    Handwritten,
    Places,
    Programs,
    Recipe,
    Sampled,
    Stangen,
)
from stangen.engines import Job, Settings, engine_named

_STAN_WARMUP = 1000


def use_one_thread() -> None:
    """In the processes that start from now on. Idle BLAS threads spin, and count as CPU time."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def sample(case: Case, recipe: Recipe, effort: Effort, programs: Programs) -> Sampled:
    table = case.table()
    match recipe:
        case Stangen():
            return sample_stangen(sys.executable, case, table, recipe, effort)
        case Brms():
            assert programs.rscript
            return _brms(programs.rscript, case.peer_table(table), case.matrices(), recipe, effort)
        case Bambi():
            assert programs.bambi_python
            return _bambi(programs.bambi_python, case.peer_table(table), recipe, effort)
        case Handwritten():
            start = recipe.start(table) if recipe.start else None
            data = recipe.data(table)
            return _program(recipe.code, data, recipe.engine, recipe.places, effort, start)


def run(*command: str | Path) -> str:
    """A command's output. If it fails, the error ends with its last words."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {done.stderr.strip()[-600:]}")
    return done.stdout


def _warm_engine(name: str) -> None:
    """Starts a peer's engine. CmdStan's start-up is in its build step, which is not timed."""
    if name == "stanli":
        code = "parameters { real x; } model { x ~ std_normal(); }"
        engine_named(name).sample(Job(code, {}, Settings(1, 10, 10)))


class StangenFitter:
    """A process that fits one model after another, with the stangen of some Python."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def __call__(
        self,
        text: str,
        table: pd.DataFrame,
        parameterization: str,
        matrices: Mapping[str, pd.DataFrame],
        effort: Effort,
        parameters: tuple[str, ...] | None = None,
    ) -> Sampled:
        options: dict[str, Any] = {"parameterization": parameterization}
        if matrices:
            options["tables"] = dict(matrices)
        pickle.dump((text, table, options, asdict(effort), parameters), self._requests)
        self._requests.flush()
        if isinstance(reply := pickle.load(self._replies), str):
            raise RuntimeError(reply)
        return Sampled(**reply)


@contextmanager
def stangen_fitter(python: str) -> Iterator[StangenFitter]:
    command = [python, str(HERE / "peers" / "stangen_fit.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield StangenFitter(process)


def sample_stangen(
    python: str, case: Case, table: pd.DataFrame, recipe: Stangen, effort: Effort
) -> Sampled:
    """With the stangen that is installed in a Python."""
    with stangen_fitter(python) as fit:
        return fit(
            case.model, table, recipe.parameterization, case.matrices(), effort, case.parameters
        )


def _brms_program(
    rscript: str, table: pd.DataFrame, matrices: Mapping[str, pd.DataFrame], recipe: Brms
) -> Any:
    """brms's code, data and version."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "table.csv", index=False)
        for key, matrix in matrices.items():
            matrix.to_csv(folder / f"{key}.csv")
        (folder / "arguments.R").write_text(f"list({recipe.arguments})\n", encoding="utf-8")
        run(rscript, HERE / "peers" / "brms_program.R", folder)
        return json.loads((folder / "program.json").read_text(encoding="utf-8"))


def _brms(
    rscript: str,
    table: pd.DataFrame,
    matrices: Mapping[str, pd.DataFrame],
    recipe: Brms,
    effort: Effort,
) -> Sampled:
    program = _brms_program(rscript, table, matrices, recipe)
    data = {name: np.asarray(value) for name, value in program["data"].items()}
    found = _program(program["code"], data, recipe.engine, recipe.places, effort)
    return replace(found, versions={**found.versions, "brms": program["version"]})


def _program(
    code: str,
    data: dict[str, Any],
    engine_name: str,
    places: Places,
    effort: Effort,
    start: dict[str, Any] | None = None,
) -> Sampled:
    engine = engine_named(engine_name)
    _warm_engine(engine_name)
    warmup = _STAN_WARMUP if effort.warmup is None else effort.warmup
    settings = Settings(effort.chains, effort.draws, warmup, effort.seed, cores=1)
    draws = engine.sample(Job(code, data, settings, [start] * effort.chains if start else None))
    return Sampled(
        _named(draws.variables, places),
        draws.cpu_seconds,
        warmup,
        int(draws.stats["diverging"].sum()),
        float(draws.stats["n_steps"].mean()),
        {engine_name: engine.version()},
    )


def _bambi(python: str, table: pd.DataFrame, recipe: Bambi, effort: Effort) -> Sampled:
    request = {"formula": recipe.formula, "priors": recipe.priors, **asdict(effort)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "table.csv", index=False)
        (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
        run(python, HERE / "peers" / "bambi_fit.py", folder)
        reply = json.loads((folder / "reply.json").read_text(encoding="utf-8"))
    return Sampled(_named(reply.pop("variables"), recipe.places), **reply)


def _named(variables: Mapping[str, Any], places: Places) -> dict[str, Array]:
    return {
        name: np.asarray(variables[variable])[:, :, *index]
        for name, (variable, *index) in places.items()
    }
