"""Runs a compiled model on an engine, and reads the draws back under their result names."""

import functools
import platform
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib import metadata
from typing import Any, Literal

import numpy as np

from stangen.binding.checks.densities import faults
from stangen.compiler import Compiled
from stangen.engines import Draws, Job, Keeper, Settings, engine_named
from stangen.engines.stages import Stages
from stangen.errors import StangenError, StartError
from stangen.frontend.priors.parameters import require_priors
from stangen.ir import limits
from stangen.library.distributions.custom import DensityError
from stangen.numeric.chunking import total_log_likelihood
from stangen.optimize.modes.mixing import unmixed_modes
from stangen.optimize.records import Options
from stangen.posterior.draws import Posterior, with_typical
from stangen.posterior.start_errors import explain_start
from stangen.posterior.version import __version__
from stangen.stan.render import Rendered

PLANNED_SETTINGS = ("warmup", "target_accept")
_MOST_DENSE = 40
"""Unconstrained numbers up to which a dense metric is learned well in warm-up."""


@dataclass(frozen=True)
class Run:
    """How a fit was made."""

    engine: str
    engine_version: str
    settings: Settings
    stan_code: str = field(repr=False)
    cpu_seconds: float
    """Of the pilot, the engine and the reading of its draws; a C++ build is left out.

    A resumed fit counts its kept chains, and not the work that was lost."""
    unmixed_modes: str = ""
    """What was found, if the posterior has modes that the chains do not move between."""


@functools.cache
def installed_versions() -> Mapping[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "pandas", "arviz")}
    return {"stangen": __version__, "python": platform.python_version(), **libraries}


def with_defaults(
    compiled: Compiled, options: Options, settings: Settings, unset: Collection[str]
) -> Settings:
    """The `unset` among PLANNED_SETTINGS follow the plan.

    Warm-up is shorter where chains start in the posterior, with a metric that is nearly right.
    """
    compiled.observed()  # refuses a model without its outcomes
    has_mixture = any(len(outcome.components) > 1 for outcome in compiled.spec.scored)
    planned: dict[str, Any] = {
        "warmup": 400 if compiled.program(options).plan.geometry and not has_mixture else 1000,
        "target_accept": compiled.planner.choice.target_accept or Settings.target_accept,
    }
    return replace(settings, **{name: planned[name] for name in unset})


def sample(
    compiled: Compiled,
    settings: Settings,
    engine_name: str,
    options: Options,
    stages: Stages | None = None,
    keeper_of: Callable[[Job], Keeper] | None = None,
) -> tuple[Posterior, Run]:
    stages = stages or Stages()
    started, engine = time.process_time(), engine_named(engine_name)
    bound = compiled.observed()
    require_priors(compiled.parameters)
    _refuse_too_many_draws(compiled, settings)
    program = compiled.program(options)
    if not program.program.sampled:
        raise StangenError(
            "Every parameter is fixed, so there is nothing to sample.", fix="Use simulate()."
        )
    if compiled.spec.written_densities:
        likeliest = compiled.planner.starts(1, 0, scatter=False)[0]
        for fault in faults(bound, likeliest):
            if isinstance(fault, DensityError):
                raise fault

    def attempt(*, scatter: bool) -> Draws:
        job = _job(compiled, program, settings, scatter=scatter)
        keeper = keeper_of(job) if keeper_of else None
        report = stages.begin_sampling(settings, keeper.finished if keeper else ())
        return engine.sample(job, report, keeper)

    try:
        draws = attempt(scatter=True)
    except StartError:
        try:
            draws = attempt(scatter=False)
        except StartError as error:
            raise explain_start(compiled, error) from None
    stages.begin("Reading the draws")
    posterior = _posterior(compiled, program, draws)
    unmixed = unmixed_modes(compiled.planner.pilot, compiled.planner.modes, posterior.draws)
    seconds = time.process_time() - started + draws.cpu_seconds
    return posterior, Run(engine_name, engine.version(), settings, program.code, seconds, unmixed)


def _job(compiled: Compiled, program: Rendered, settings: Settings, *, scatter: bool) -> Job:
    planner = compiled.planner
    points = planner.starts(settings.chains, settings.seed, scatter=scatter)
    bound = compiled.observed()
    starting = {name: np.concatenate([point[name] for point in points]) for name in points[0]}
    # The program stands in a finite number for the log of 0, so it might not refuse such a start.
    if not np.isfinite(total_log_likelihood(bound.layout, bound.rows, starting)).all():
        raise StartError("A starting point has no density.")
    streams = (
        np.random.default_rng([settings.seed, c, 1]) if scatter else None
        for c in range(settings.chains)
    )
    starts = [program.start(point, rng) for point, rng in zip(points, streams, strict=True)]
    if not (geometry := program.plan.geometry):
        return Job(program.code, program.data, settings, starts)
    variances = program.variances(planner.variances)
    # The coefficients are whitened already; what is left to correlate is everything else.
    others = variances.size - len(geometry.coefficients)
    is_dense = not compiled.spec.groups and others > 1 and variances.size <= _MOST_DENSE
    # So are a process's many weights, whose correlations in warm-up would be noise.
    is_dense = is_dense and not planner.pilot.averaged.size
    metric: Literal["dense_e", "diag_e"] = "dense_e" if is_dense else "diag_e"
    return Job(program.code, program.data, settings, starts, metric, variances)


def _refuse_too_many_draws(compiled: Compiled, settings: Settings) -> None:
    layout = compiled.layout
    effects = sum(layout.group_size(group) * len(e) for group, e in layout.effects.items())
    effects += sum(map(len, layout.latent_rows.values()))
    cells = settings.chains * settings.draws * (len(compiled.parameters) + 2 * effects + 7)
    if cells > limits.DRAW_CELLS:
        raise StangenError(
            f"These draws would hold {cells:,} numbers. The limit is {limits.DRAW_CELLS:,}.",
            fix="Ask for fewer draws or chains.",
        )


def _posterior(compiled: Compiled, program: Rendered, draws: Draws) -> Posterior:
    layout, shape = compiled.layout, draws.stats["lp"].shape
    values = program.results(draws.variables)
    values |= {
        n: np.full(shape, p.constant)
        for n, p in compiled.parameters.items()
        if p.constant is not None
    }
    named = {name: np.ascontiguousarray(x) for name, x in with_typical(layout, values).items()}
    return Posterior(layout, named, draws.stats)
