"""Laws of K-fold cross-validation and of Bayes factors."""

import numpy as np
from agreement import assert_agrees
from matrix.laws import FARTHEST, by_row, started_at_truth, values_of
from matrix.models import model_of
from numpy.testing import assert_allclose

import stangen
from stangen.analysis.bayes_factors.marginal_likelihood import integrate
from stangen.analysis.rows.encoding import prior_rows
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.modes.search import Mode
from stangen.posterior.fitted_model import FittedModel


def rows_that_are_held_out_only_lose_their_own_terms(row):
    """The first and the last subject whole, and some rows of each of the others."""
    model, table = started_at_truth(row, "auto"), row.table()
    is_held = (table.subject.isin([1, 5]) | (table.trial % 5 == 0)).to_numpy()
    whole, values = model.compiled, values_of(model, row.truth)
    expected, rest = by_row(model, values)[0], whole.without(is_held)
    found = log_likelihood(TableScope(rest.layout, rest.bound.rows, values))[0]
    assert not found[is_held].any()
    if not any(outcome.by for outcome in whole.spec.scored):
        assert_allclose(found[~is_held], expected[~is_held], atol=1e-9)
    point = whole.planner.modes[0].point
    with np.errstate(all="ignore"):
        solved = rest.planner.pilot.solve(point)
    textbook = started_at_truth(row, "noncentered", optimize=False).compiled.without(is_held)
    for compiled in (rest, textbook):
        model.compiled = compiled
        compiled.planner.modes = [Mode(point, solved and solved[0])]
        assert_agrees(model, points=2, scatter=0.01)


def the_prior_that_simulates_has_a_mass_of_one(row):
    """So no constant is missing from a Bayes factor."""
    compiled, table = row.model.compiled, row.table()
    prior = prior_rows(compiled, table, None, draws=1000, seed=1).posterior
    nothing = {
        group: np.zeros((compiled.layout.group_size(group), len(own), len(own)))
        for group, own in compiled.layout.effects.items()
    }
    fit, rng = FittedModel(compiled, table, prior), np.random.default_rng(0)
    total, error = integrate(fit, lambda _: 0.0, nothing, by_set=(), processes=(), rng=rng)
    assert abs(total) < FARTHEST * error + 1e-9 and error < 0.1, (total, error)


def kfold_is_near_loo(row):
    """With a tenth of 120 rows left out, the estimates lose little."""
    model = model_of(row.text, row.table(subjects=10))
    fit = model.fit(chains=2, draws=400, cores=1, progress=False)
    options = {"chains": 1, "cores": 1, "progress": False}
    gaps = fit.kfold(**options).pointwise.elpd - fit.loo(refit=True, **options).pointwise.elpd
    assert abs(gaps.mean()) < FARTHEST * gaps.sem() + 0.02


def five_short_folds_are_near_loo(row):
    """On the rows of data that LOO can estimate with no refit."""
    model = model_of(row.text, row.table(subjects=10))
    fit = model.fit(chains=2, draws=400, warmup=200, cores=1, progress=False)
    loo, folds = fit.loo(), fit.kfold(5, chains=1, draws=200, cores=1, progress=False)
    gaps = (folds.pointwise.elpd - loo.pointwise.elpd)[loo.pointwise.pareto_k <= loo.k_limit]
    assert len(gaps) > len(loo.pointwise) / 2
    assert abs(gaps.mean()) < FARTHEST * gaps.sem() + 0.02


def evidence_is_the_same_in_any_form(row, priors=None):
    models = (
        model_of(row.text, row.table(subjects=10), priors=priors, parameterization=form)
        for form in ("auto", "noncentered")
    )
    found = stangen.bayes_factor(*(m.fit(chains=2, cores=1, progress=False) for m in models))
    assert abs(found.log) < FARTHEST * found.error


def evidence_under_narrow_priors_is_the_same_in_any_form(row):
    """A standard normal takes the place of each default Student t."""
    usual = row.model.priors
    wide = usual.name[(usual.source == "default") & usual.prior.str.startswith("student_t")]
    evidence_is_the_same_in_any_form(row, dict.fromkeys(wide, "normal(0, 1)"))


LAWS = [
    rows_that_are_held_out_only_lose_their_own_terms,
    the_prior_that_simulates_has_a_mass_of_one,
]
SLOW_LAWS = [
    kfold_is_near_loo,
    five_short_folds_are_near_loo,
    evidence_is_the_same_in_any_form,
    evidence_under_narrow_priors_is_the_same_in_any_form,
]
