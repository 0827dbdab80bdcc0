"""One fit of a study: its settings, its seeds, and the plain record that it leaves."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stangen.engines import Settings
from stangen.errors import StangenError
from stangen.optimize.records import Options
from stangen.posterior.fitted_model import SampledModel, WithTable
from stangen.posterior.sampling import sample, with_defaults
from stangen.posterior.version import __version__

Key = tuple[int, ...]
"""A fit's place in its study. With the study's seed, it decides every random number."""

Rows = list[dict[str, Any]]
Record = dict[str, Any]
"""What is kept of a fit, as plain JSON: `fit` holds its status and diagnostics, and `rows` what
the study measured."""


@dataclass(frozen=True)
class Sampler:
    """How every fit of a study is sampled."""

    engine: str
    settings: Settings
    unset: tuple[str, ...]
    """The settings that follow each fit's plan."""
    version: str = __version__
    """Of the stangen that planned the study. A cluster's workers may have another."""

    def seeds(self, key: Key) -> tuple[int, int]:
        """One for the simulation, and one for the fit."""
        sequence = np.random.SeedSequence(self.settings.seed, spawn_key=key)
        first, second = sequence.generate_state(2) >> 1
        return int(first), int(second)

    def fit(self, model: WithTable, seed: int) -> SampledModel:
        if self.version != __version__:
            raise StangenError(
                f"A worker has stangen {__version__}, and the study has {self.version}.",
                fix="Install the same version everywhere.",
            )
        # Model.fit would warn of each fit's problems, which a study counts instead.
        options = Options(priors_as_data=self.engine == "cmdstan")
        settings = replace(self.settings, seed=seed)
        settings = with_defaults(model.compiled, options, settings, self.unset)
        posterior, run = sample(model.compiled, settings, self.engine, options)
        return SampledModel(model.compiled, model.data, posterior, run)


Work = Callable[[Sampler], tuple[SampledModel, Rows]]
"""It must pickle, to reach another process."""


@dataclass(frozen=True)
class Task:
    key: Key
    labels: dict[str, Any]
    """The columns that tell this fit from the others."""
    work: Work


def attempt(work: Work, sampler: Sampler) -> Record:
    """Does one task's work, on a worker. Whatever goes wrong fails this fit, and not the study."""
    try:
        fit, rows = work(sampler)
        found = fit.diagnostics
    except Exception as error:
        return failure(error)
    facts = {
        "status": "ok" if found.converged else "unconverged",
        "divergences": found.divergences,
        "max_r_hat": found.max_r_hat,
        "min_ess": min(found.min_ess_bulk, found.min_ess_tail),
        "message": " ".join(p for p in found.problems if p not in found.conflicts),
        "conflict": " ".join(found.conflicts),
        "program": hashlib.sha256(fit.run.stan_code.encode()).hexdigest()[:8],
        "cpu_seconds": fit.run.cpu_seconds,
    }
    return {"fit": facts, "rows": rows}


def failure(error: Exception) -> Record:
    message = str(error) if isinstance(error, StangenError) else f"{type(error).__name__}: {error}"
    return {"fit": {"status": "failed", "message": message}, "rows": []}
