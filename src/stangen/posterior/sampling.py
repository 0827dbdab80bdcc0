"""Runs a compiled model on an engine, and reads the draws back under their result names."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from stangen.binding.checks import refuse_edges, refuse_undefined
from stangen.binding.densities import faults
from stangen.compiler import Compiled
from stangen.engines import Draws, Job, Keeper, Settings, engine_named
from stangen.engines.stages import Stages
from stangen.errors import StangenError, StartError, row_listing
from stangen.frontend.priors.parameters import require_priors
from stangen.ir import limits
from stangen.library.distributions.custom import DensityError
from stangen.numeric.chunking import total_log_likelihood
from stangen.numeric.likelihood import (
    margin_log_likelihood,
    working_arguments,
)
from stangen.numeric.needs import needed_rows
from stangen.numeric.states import TableScope
from stangen.optimize.records import Options
from stangen.optimize.visits import unmixed_modes
from stangen.posterior.draws import Posterior, with_typical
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


def with_defaults(
    compiled: Compiled, options: Options, settings: Settings, unset: Collection[str]
) -> Settings:
    """The `unset` among PLANNED_SETTINGS follow the plan.

    Warm-up is shorter where chains start in the posterior, with a metric that is nearly right.
    """
    compiled.observed()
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
    compiled.observed()
    require_priors(compiled.parameters)
    _refuse_too_many_draws(compiled, settings)
    program = compiled.program(options)
    if not program.program.sampled:
        raise StangenError(
            "Every parameter is fixed, so there is nothing to sample.", fix="Use simulate()."
        )
    if compiled.spec.written_densities:
        likeliest = compiled.planner.starts(1, 0, scatter=False)[0]
        for fault in faults(compiled.observed(), likeliest):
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
            raise _explain_start(compiled, error) from None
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
    is_dense = is_dense and not planner.pilot.latent.size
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
    named = with_typical(layout, values)
    return Posterior(
        layout, {name: np.ascontiguousarray(x) for name, x in named.items()}, draws.stats
    )


def _at_start(found: StangenError, fix: str | None) -> StartError:
    cause = f"Sampling could not start. At the starting values, {found.cause}"
    return StartError(cause, found.span, fix)


def _explain_start(compiled: Compiled, error: StartError) -> StangenError:
    """Asks the evaluator which row and expression have no density at the starting values."""
    for name, parameter in compiled.parameters.items():
        if parameter.prior and not parameter.prior.is_settled:
            return StartError(
                f"Sampling could not start: the default prior of '{name}' comes from the fastest "
                "time, and every row is right- or interval-censored.",
                fix=f"Check the column of cens(), or write a prior:\n  {name} ~ uniform(0, LIMIT)",
            )
    bound, values = compiled.observed(), compiled.planner.starts(1, 0, scatter=False)[0]
    scope = TableScope(compiled.layout, bound.rows, values)
    fix = "Bound its parameters with a link or a prior, so that this holds for all their values."
    needed = needed_rows(bound.scope(), lambda outcome: bound.weights(outcome) > 0)
    steps = [expr for state in compiled.spec.states.values() for expr in state.steps]
    for outcome in compiled.spec.scored:
        used = bound.counted[outcome.name]
        arguments = [
            e for component in outcome.components for e in working_arguments(component).values()
        ]
        try:
            for expr in filter(needed.__contains__, [*steps, *outcome.inputs, *arguments]):
                refuse_undefined(scope, expr, needed[expr] & scope.known_rows([expr]))
        except StangenError as found:
            return _at_start(found, fix)
        at = np.flatnonzero(used)
        bad = at[~np.isfinite(margin_log_likelihood(scope.subset(at), outcome)[0])]
        if bad.size:
            y = np.atleast_1d(scope.value(outcome.response)[..., 0, bad[0]])
            shown = ", ".join(
                f"{name} = {np.broadcast_to(scope.value(expr), (1, scope.size))[0, bad[0]]:g}"
                for component in outcome.components
                for name, expr in component.arguments.items()
                if not expr.dims
            )
            return StartError(
                f"Sampling could not start: '{outcome.name}' is impossible on {row_listing(bad)} "
                f"at every starting value tried. On the first it is "
                f"{', '.join(f'{value:g}' for value in y)}{f', with {shown}' if shown else ''}.",
                outcome.span,
                "Check those rows. Keep the family's parameters in range with links or priors.",
            )
    try:
        refuse_edges(scope, needed)
    except StangenError as found:
        return _at_start(found, found.fix)
    return StartError(
        "Sampling could not start: the starting values have a density, but no finite gradient.",
        fix=f"Look for sqrt(), log() or a power of something that is 0.\n{error.cause}",
    )
