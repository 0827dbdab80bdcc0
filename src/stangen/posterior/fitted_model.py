"""The plain value that every question, figure and saved file is made from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import pandas as pd

from stangen.binding.checks.densities import posterior_faults
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.posterior.conflicts import prior_conflicts
from stangen.posterior.diagnostics import Diagnostics, diagnose
from stangen.posterior.draws import Posterior
from stangen.posterior.model_checks import rough_quadratures, unsettled_residuals, unsuitable_bases
from stangen.posterior.sampling import Run


@dataclass(eq=False, repr=False)
class FittedModel:
    """A compiled model, its table and draws of its parameters. `Fit` extends it."""

    compiled: Compiled
    data: pd.DataFrame
    posterior: Posterior


@dataclass(eq=False, repr=False)
class SampledModel(FittedModel):
    """The same, with how the draws were made."""

    run: Run

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """What went wrong in sampling, and what to try: `.ok`, `.converged`, `.problems`."""
        run, compiled = self.run, self.compiled
        parameterization = compiled.planner.parameterization
        found = diagnose(self.posterior, run.settings, parameterization, run.unmixed_modes)
        conflicts = prior_conflicts(compiled.observed(), compiled.parameters, self.posterior.values)
        faults = posterior_faults(compiled.observed(), self.posterior.values)
        bases = unsuitable_bases(compiled.layout, self.posterior.values)
        residuals = unsettled_residuals(compiled.spec, self.posterior.values)
        quadratures = rough_quadratures(compiled.observed(), self.posterior.values)
        problems = (*faults, *bases, *quadratures, *residuals, *conflicts, *found.problems)
        converged = found.converged and not faults
        return replace(found, problems=problems, conflicts=(*conflicts,), converged=converged)


class WithTable(Protocol):
    """A model or a fit."""

    @property
    def compiled(self) -> Compiled: ...

    @property
    def data(self) -> pd.DataFrame: ...


def require_fit(fit: object) -> FittedModel:
    if not isinstance(fit, FittedModel):
        raise StangenError(
            f"This needs a fit, not a {type(fit).__name__}.", fix="Pass what model.fit() gives."
        )
    return fit
