"""What holds for any text and any table: a refusal, or a program with the evaluator's density."""

from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr
from agreement import Built, assert_same_density

import stangen
from stangen.engines import Settings
from stangen.errors import EngineError, StangenError, StartError
from stangen.numeric.chunking import total_log_likelihood
from stangen.optimize.modes.search import Mode, unsearched
from stangen.optimize.pilot.ascent import climb
from stangen.posterior.draws import Posterior, with_typical
from stangen.posterior.sampling import Run

SCATTER = 0.01
CANNOT_DRAW = (
    "cannot be censored as the recorded ones were",
    "cannot be turned back into",
)
CANNOT_PREDICT = {"mean": ("has no finite mean",), "response": CANNOT_DRAW}
CANNOT_SIMULATE = (
    *CANNOT_DRAW,
    "which was recorded for other values of",
    "stayed as it was recorded",
)


@contextmanager
def _refused_only_for(reasons):
    try:
        yield
    except StangenError as error:
        if not any(words in error.cause for words in reasons):
            raise


@np.errstate(all="ignore")
def short_ascent(pilot):
    """In place of the search for modes, which is slow, and must not change the density."""
    point, approximation = unsearched(pilot)[0].point, None
    if pilot.is_feasible and np.isfinite(pilot.log_posterior(point)):
        for _ in range(3):
            if solved := pilot.solve(point):
                point = climb(pilot, point, solved[0].solver.solve(solved[1]))
        approximation, _ = pilot.solve(point) or (None, None)
    return [Mode(point, approximation)]


def refusal(case):
    """None if the model is accepted, and then it has passed every check."""
    try:
        model = case.model()
        assert "model {" in model.stan_code
    except StangenError as error:
        assert not isinstance(error, EngineError)
        return error
    assert str(model) and model.latex()
    if not _can_start(model.compiled):
        with pytest.raises(StartError, match="Sampling could not start") as caught:
            model.fit(chains=1, progress=False)
        return caught.value
    built = assert_same_density(Built(model), points=2, scatter=SCATTER)
    if all(
        _is_quick_to_draw(outcome, model.compiled.spec) for outcome in model.compiled.spec.scored
    ):
        _predicts_and_simulates(model, _made_up_fit(model, built))
    return None


def _can_start(compiled):
    start = compiled.planner.starts(1, 0, scatter=False)[0]
    return np.isfinite(total_log_likelihood(compiled.layout, compiled.bound.rows, start)).all()


def _is_quick_to_draw(outcome, spec):
    """Without quadrature, and without a search for quantiles."""
    families = [component.family for component in outcome.components]
    if any(family.written or family.racers for family in families):
        return False
    needs_quantiles = outcome.name in spec.copula or outcome.additions.keys() & {"lb", "ub"}
    return not needs_quantiles or (not families[1:] and outcome.family.formulas.quantile)


def _made_up_fit(model, built):
    """Its two draws are points where chains would start."""
    points = [built.values(built.point(seed, SCATTER)) for seed in range(2)]
    draws = {name: np.stack([point[name] for point in points], axis=1) for name in points[0]}
    layout = model.compiled.layout
    posterior = Posterior(layout, with_typical(layout, draws), {"lp": np.zeros((1, 2))})
    return stangen.Fit(model, posterior, Run("stanli", "0.0", Settings(1, 2), "// made up", 0.0))


def _predicts_and_simulates(model, fit):
    """A row whose outcomes were all fitted has their predictions."""
    compiled = model.compiled
    is_fitted = np.all([*compiled.bound.counted.values()], axis=0)
    for outcome in compiled.spec.scored:
        for kind, reasons in CANNOT_PREDICT.items():
            with _refused_only_for(reasons):
                fitted = fit.predict(outcome=outcome.name, kind=kind).isel(row=is_fitted)
                for values in fitted.values() if isinstance(fitted, xr.Dataset) else [fitted]:
                    assert values.notnull().all(), (outcome.name, kind)
    draws = fit.posterior.draws
    values = {name: draws[name][0, 0] for name in compiled.parameters if name in draws}
    with _refused_only_for(CANNOT_SIMULATE):
        assert len(model.simulate(values)) == len(model.data)
