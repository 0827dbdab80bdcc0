"""The matrix's columns: what holds for every model. Each law takes a row of models.py."""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from agreement import Built, assert_agrees, log_hierarchy, log_measured, variables
from matrix.models import fit_near, model_of
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import stangen
from stangen.analysis.rows.encoding import prediction_rows
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.syntax.parser import parse
from stangen.ir import expressions as ex
from stangen.ir.groups import Group
from stangen.ir.replay import Replay
from stangen.model import rebuilt_model
from stangen.numeric.given import read_values
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.priors import log_priors
from stangen.numeric.states import TableScope
from stangen.optimize.modes.search import Mode
from stangen.optimize.pilot.approximation import Point
from stangen.optimize.records import Options
from stangen.posterior.summaries import as_text

SAMPLES = ["chain", "draw"]
FARTHEST = 4.5
"""Standard errors. The matrix tests some thousands of such distances."""


def values_of(model, truth):
    return read_values(model.compiled.layout, model.compiled.parameters, truth)


def by_row(model, values):
    return log_likelihood(TableScope(model.compiled.layout, model.compiled.bound.rows, values))


def by_recorded_row(model, values):
    """Of all that a row recorded, with the true value of a me() summed out on a fine grid."""
    layout, rows = model.compiled.layout, model.compiled.bound.rows
    if not layout.spec.measured:
        return by_row(model, values)
    ((latent,),), terms = layout.spec.measured, []
    at, draws = layout.latent_rows[latent], max(map(len, values.values()))
    for true in np.linspace(-5, 5, 51):
        scope = TableScope(layout, rows, values | {latent.name: np.full((draws, at.size), true)})
        terms.append(log_likelihood(scope))
        terms[-1][:, at] += log_measured(scope.subset(at), latent, true)
    return logsumexp(terms, axis=0)


def reads_true_values(fit):
    """Whether some prediction depends on a value that belongs to its fitted row."""
    spec = fit.compiled.spec
    return not fit.compiled.layout.latent_rows.keys().isdisjoint(spec.walk(spec.likelihood))


def log_prior(model, values):
    layout = model.compiled.layout
    priors = log_priors(layout, model.compiled.parameters, values)
    return sum(priors.values()) + log_hierarchy(layout, values)


def moved(values, names, steps):
    """One draw for each row of steps, which are added to the named values."""
    found = {name: np.repeat(x, len(steps), axis=0) for name, x in values.items()}
    return found | {name: found[name] + step for name, step in zip(names, steps.T, strict=True)}


def each_outcome(predicted):
    return predicted if isinstance(predicted, xr.Dataset) else {predicted.name: predicted}


def on_table(fit, table):
    """The same draws, knots and means, as if they had been fitted to another table."""
    compiled = fit.compiled
    model = rebuilt_model(
        compiled.source, table, compiled.planner.strategy, Replay(compiled.layout.encoding)
    )
    return stangen.Fit(model, fit.posterior, fit.run)


def regression(fit, rows=None):
    """Each row's mean, without the earlier residuals, which average to 0."""
    kind = "linear" if fit.compiled.spec.outcome("y").residuals else "mean"
    return fit.predict(rows, outcome="y", kind=kind)


def predicted_at(fit, **columns):
    """With columns set on every row. A hidden chain's beliefs stay those of the recorded rows."""
    if fit.compiled.spec.chains:
        return fit.predict(at=columns, outcome="y")
    if reads_true_values(fit):
        # An edited row would be a new one, without the fitted true values.
        return regression(on_table(fit, fit.data.assign(**columns)))
    return regression(fit, fit.data.assign(**columns))


def linear_answers(fit, rows=None):
    """What every model can answer, even one whose outcome has no mean."""
    return {"log_likelihood": fit.log_likelihood(rows), "u": fit.evaluate(_owner(fit), rows)}


def _owner(fit):
    """An expression of the predictor that TERMS belongs to."""
    name = next(n for n in fit.summary().index if re.fullmatch(r"b_.*x:z", n))
    owner = name.removeprefix("b_").removesuffix("x:z").rstrip("_")
    return owner if owner in fit.model.compiled.spec.predictors else f"x*`{name}`"


# The program


def started_at_truth(row, form, text=None, table=None, optimize=True, truth=None):
    """The model, with its pilot at the true values in place of a search for modes."""
    model = model_of(
        text or row.text,
        row.table() if table is None else table,
        parameterization=form,
        optimize=optimize,
    )
    planner, values = model.compiled.planner, values_of(model, truth or row.truth)
    effects, free = model.compiled.layout.effects, planner.pilot.coordinates.free
    point = Point(
        np.array([c.interval.unconstrain(values[c.parameter.name][0]) for c in free]),
        {group: values[f"r_{group.name}"][0] for group in effects},
        {group: np.array([values[e.sd][0] for e in own]) for group, own in effects.items()},
    )
    solved = planner.pilot.solve(point) if form == "auto" else None
    planner.modes = [Mode(point, solved and solved[0])]
    return model


def stan_has_the_evaluators_density(row):
    forms = ["auto", "noncentered", *(["centered"] if row.model.compiled.spec.groups else [])]
    for form in forms:
        assert_agrees(started_at_truth(row, form), points=2, scatter=0.01)
    assert_agrees(started_at_truth(row, "noncentered", optimize=False), points=2, scatter=0.01)


def stan_has_no_peak_far_from_the_truth(row):
    """Rounding makes such peaks, and a chain that leaps there in its warmup never comes back."""
    built, rng = Built(started_at_truth(row, "noncentered")), np.random.default_rng(0)
    point = built.point(0, scatter=0)
    # The truth is below the highest point by about half a unit for each parameter.
    limit = built.stan.log_prob_grad(point)[0] + 10 + point.size
    for _ in range(200):
        far, moved = point.copy(), rng.choice(point.size, 2)
        far[moved] += rng.choice([-1, 1], 2) * rng.uniform(10, 60, 2)
        with contextlib.suppress(RuntimeError):  # Stan rejects the point
            assert not built.stan.log_prob_grad(far)[0] > limit, far - point


def stan_generates_the_evaluators_log_likelihood(row):
    model = started_at_truth(row, "noncentered")
    built = Built(model, Options(generate=("log_lik",)))
    assert model.program(generate="log_lik")[0] == built.program.code
    point = built.point(0, scatter=0.01)
    values = {n: x[0] for n, x in built.values(point).items()}
    expected, generated = model.log_likelihood(values), variables(built.stan, point)["log_lik"]
    assert_allclose(generated[generated != 0], expected[expected != 0], atol=1e-6)


# The simulator


def simulated_data_has_no_gradient_at_the_truth(row):
    """Subjects are independent, so their gradients give the standard error of the sum."""
    recorded = row.table(subjects=100)
    truth = {name: x for name, x in recorded.attrs["truth"].items() if isinstance(x, float)}
    model = model_of(row.text, recorded)
    table = model.simulate(truth, seed=2)
    model = model.with_data(table, keep_priors=True)
    assert model.default_priors == model_of(row.text, recorded).default_priors
    values, layout = values_of(model, table.attrs["truth"]), model.compiled.layout
    names = [name for name, x in values.items() if x.ndim == 1]
    steps = 1e-5 * np.eye(len(names))
    above, below = (by_recorded_row(model, moved(values, names, s)) for s in (steps, -steps))
    slopes = above - below
    by_subject = pd.DataFrame(slopes.T, columns=names).groupby(table.subject.values).sum()
    distances = by_subject.sum() / np.sqrt((by_subject**2).sum() + 1e-20)
    assert np.isfinite(slopes).all() and distances.abs().max() < FARTHEST, distances
    for effect in layout.effects.get(Group(("subject",)), ()):
        spread = np.std([*table.attrs["truth"]["r_subject"][effect.label].values()])
        assert abs(spread / truth[effect.sd] - 1) < FARTHEST / np.sqrt(2 * 100)


def the_mean_is_that_of_many_responses(row, *, with_causes=False):
    fit, spec, table = row.fit(draws=300, spread=0), row.model.compiled.spec, row.table()
    means = each_outcome(fit.thinned(1).predict())
    drawn = each_outcome(fit.predict(kind="response"))
    causes = {o.name: {*spec.columns(o.inputs, history=False)} & drawn.keys() for o in spec.scored}
    outcomes = [outcome for outcome in spec.scored if bool(causes[outcome.name]) == with_causes]
    assert outcomes
    for outcome, column in ((o, c) for o in outcomes for c in o.scored_columns):
        y, mean = drawn[column], means[column].mean(SAMPLES)
        is_kept = y.notnull() & mean.notnull()
        for name in causes[outcome.name]:
            is_kept &= drawn[name] == table[name].to_numpy()
        if mean.ndim > 1:
            y = y == mean[mean.dims[-1]]
        errors = (y.astype(float) - mean).where(is_kept)
        if outcome.family.support.is_circular:
            errors = np.sin(errors)
        assert (errors.count([*SAMPLES, "row"]) > 5000).all()
        # Rows of one subject may share a family, so each draw's rows count as one.
        for weights in (1, mean - mean.mean("row")):
            sums = (errors * weights).sum("row")
            distances = sums.sum(SAMPLES) / np.sqrt((sums**2).sum(SAMPLES) + 1e-20)
            assert abs(distances).max() < FARTHEST, outcome.name


def a_mean_is_given_the_recorded_outcomes_that_predict_it(row):
    the_mean_is_that_of_many_responses(row, with_causes=True)


# Weights


def with_weights(text):
    """Every fitted outcome gets weights(w)."""
    statements = [s for s in read_statements(Source(text))[0].outcomes if "weights(" not in s.text]
    # The outcomes of mvbind() share one left side.
    ends = {text.index("~", s.targets[0].span.end): s.additions for s in statements}
    for end, additions in reversed(ends.items()):
        text = f"{text[:end]}{'+' if additions else '|'} weights(w) {text[end:]}"
    return text


def weighted_and_repeated(row):
    """Two fits with the same draws: of rows with weights of 0, 1 and 3, and of so many copies."""
    table = row.table().assign(w=np.resize([1, 3, 0, 1, 1], len(row.table())))
    weighted = fit_near(with_weights(row.text), table, row.truth)
    # Knots and means are learned from rows, as in R, so the two share those.
    copies = table.loc[table.index.repeat(table.w)].assign(w=1).reset_index(drop=True)
    return weighted, on_table(weighted, copies)


def weights_are_dropped_and_repeated_rows(row):
    weighted, repeated = weighted_and_repeated(row)
    model, text, table = repeated.model, weighted.model.text, weighted.model.data
    assert_agrees(started_at_truth(row, "noncentered", text, table), points=2, scatter=0.01)
    values = weighted.posterior.values
    assert_allclose(
        by_row(weighted.model, values).sum(axis=1) + log_prior(weighted.model, values),
        by_row(model, values).sum(axis=1) + log_prior(model, values),
    )
    quantity = f"{_owner(weighted)}*z"
    for options in ({}, {"by": "side"}):
        one, other = (
            f.contrast(quantity, between="x", levels=[0, 1], **options)
            for f in (weighted, repeated)
        )
        pd.testing.assert_frame_equal(one, other)


def weights_count_in_a_checks_statistics(row):
    """A residual also depends on the replicates' noise, so its weights have a test of their own."""
    one, other = (fit.check(draws=4).table["observed"] for fit in weighted_and_repeated(row))
    is_exact = one.index.get_level_values("statistic") != "residual correlation"
    pd.testing.assert_series_equal(one[is_exact], other[is_exact])


def weights_count_in_the_outcomes_averages(row):
    table = row.table()
    table = table.assign(w=np.resize([1, 3, 0, 1, 1], len(table)))
    averages_are_sums_over_predictions(row, fit_near(with_weights(row.text), table, row.truth, 2))


# Spelling


def best_fit_of_twins(row, table, twin):
    """The posterior mode of the coefficients of u and its twin, with all else at the truth.

    It is found by Newton's steps in the coefficients that they stand for, of u and v.
    """
    model = model_of(row.spelled("x*z + first_twin + second_twin"), table.assign(
        first_twin=table.twin_a, second_twin=twin @ [table.twin_a, table.twin_b]
    ))  # fmt: skip
    names = [name for name in model.priors["name"] if name.endswith("_twin")]
    values = values_of(model, table.attrs["truth"] | dict.fromkeys(names, 0.0))
    spelling = np.kron(np.eye(len(names) // 2), np.linalg.inv([[1, 0], twin]))
    unit, best = 0.01 * np.eye(len(names)), np.zeros(len(names))
    corners = np.array([[a + b, a - b, b - a, -a - b] for a in unit for b in unit])
    for _ in range(2):
        points = moved(values, names, (best + corners.reshape(-1, len(names))) @ spelling)
        densities = by_row(model, points).sum(axis=1) + log_prior(model, points)
        densities = densities.reshape(len(names), len(names), 4)
        hessian = densities @ [1, -1, -1, 1] / 4e-4
        best -= np.linalg.solve(hessian, np.diag(densities @ [1, 0, 0, -1]) / 0.04)
    return best, np.sqrt(np.diag(np.linalg.inv(-hessian)))


def one_column_space_gives_one_estimate(row):
    table = row.table(subjects=100).copy()
    twins = np.random.default_rng(3).normal(size=(2, len(table)))
    table["twin_a"], table["twin_b"] = twins[:, table.index // 2] if "pair" in table else twins
    plain, error = best_fit_of_twins(row, table, np.array([0, 1]))
    collinear, its_error = best_fit_of_twins(row, table, np.array([1, 1e-3]))
    assert_allclose(collinear, plain, atol=0.1 * error.min())
    assert_allclose(its_error, error, rtol=0.05)


def assert_same_density(row, model, values, order=slice(None)):
    """The likelihood of each row, and how the priors weigh two points against each other."""
    own = row.fit(draws=1, spread=0.02).posterior.values
    values = values(own)
    assert_allclose(by_row(model, values), by_row(row.model, own)[:, order], atol=1e-8)
    assert_allclose(
        *(np.diff(log_prior(*x)) for x in [(model, values), (row.model, own)]), atol=1e-6
    )


def spelling_changes_nothing(row):
    first, *others = (node.text for node in parse(row.spelled("z*defined_x")))
    text = "\n".join([first, "defined_x = x", *others[::-1]]).replace("z:x", "x:z")
    text = re.sub(r"\s*([,*~\[\]()])[ ]*", r"\1", text)
    model = model_of(text, row.table())
    layout, own_layout = model.compiled.layout, row.model.compiled.layout

    def key(name):
        return sorted(re.split("_+|:", name.replace("defined_x", "x")))

    def values(own):
        names = [*model.compiled.parameters, *(e for v in layout.variables for e in v.entries)]
        names += [latent.name for latent in layout.latent_rows]
        found = {
            n: own[o] for n in names for o in own if key(n) == key(o) and (n == o or n not in own)
        }
        for group, effects in layout.effects.items():
            keys = [key(effect.label) for effect in own_layout.effects[group]]
            places = [keys.index(key(effect.label)) for effect in effects]
            found[f"r_{group.name}"] = own[f"r_{group.name}"][..., places]
        return found

    assert_same_density(row, model, values)


def order_labels_names_and_units_change_nothing(row):
    table = row.table().sample(frac=1, random_state=0)
    changed = table.assign(
        subject="s" + table.subject.astype(str),
        cond=table.cond.map({"a": "à gauche", "b": "über", "c": "中"}),
        z=1000 * table.z,
    ).rename(columns={"x": "my x", "side": "data"})
    text = re.sub(r"\bside\b", "data", re.sub(r"\bx\b", "`my x`", row.text))
    model = model_of(text, changed.reset_index(drop=True))

    def values(own):
        names = fit_near(text, changed, {}).posterior.values
        found = {}
        for name, (own_name, x) in zip(names, own.items(), strict=True):
            has_z = re.search(r"^(b|sd)_(.*[_:])?z(:|$)", own_name)
            found[name] = x / 1000 if has_z else x
        for group, effects in row.model.compiled.layout.effects.items():
            units = [1000 if "z" in effect.label.split(":") else 1 for effect in effects]
            found[f"r_{group.name}"] = own[f"r_{group.name}"] / units
        fitted = {latent.name: at for latent, at in row.model.compiled.layout.latent_rows.items()}
        for latent, at in model.compiled.layout.latent_rows.items():
            places = np.searchsorted(fitted[latent.name], table.index[at])
            found[latent.name] = own[latent.name][:, places]
        return found

    assert_same_density(row, model, values, table.index)


# Rows and files


def any_rows_in_any_container_predict_as_fitted(row):
    fit, table = row.fit(draws=1), row.table()
    part = table[table.subject.isin([2, 5])].iloc[::-1]
    spec = fit.model.compiled.spec
    if not (spec.states or spec.chains or spec.scored[0].by):
        part = part[part.cond != "a"]
    part.to_csv("part.csv", index=False)
    plain = part.astype(dict.fromkeys(part.select_dtypes("category"), object))
    arrow = pa.Table.from_pandas(plain, preserve_index=False)
    expected = {name: x.sel(row=part.index) for name, x in linear_answers(fit).items()}
    assert each_outcome(fit.predict(part, kind="response"))["y"].notnull().any()
    for rows in (part, plain.to_dict("list"), arrow, pl.from_arrow(arrow), "part.csv"):
        if rows is not part and reads_true_values(fit):
            # Without their index these are new rows, whose true values are drawn.
            expected = linear_answers(fit, part.reset_index(drop=True))
        for name, found in linear_answers(fit, rows).items():
            assert_allclose(found, expected[name], atol=1e-9, err_msg=name)


def a_subset_has_its_rows_means(row):
    fit, table = row.fit(draws=1), row.table()
    part = table[table.subject == 4]
    xr.testing.assert_allclose(fit.predict(part), fit.predict().sel(row=part.index))


def saving_and_loading_changes_no_answer(row):
    fit = row.fit(draws=4)
    fit.save("fit.nc")
    again = stangen.load("fit.nc")
    for ask in (linear_answers, lambda f: each_outcome(f.predict(kind="response"))):
        for name, expected in ask(fit).items():
            xr.testing.assert_identical(ask(again)[name], expected)
    pd.testing.assert_frame_equal(again.summary(groups=True), fit.summary(groups=True))
    pd.testing.assert_frame_equal(again.model.priors, fit.model.priors)
    assert again.model.compiled.column_types == fit.model.compiled.column_types
    assert again.model.latex() == fit.model.latex() and again.model.notes == fit.model.notes
    with pytest.raises(stangen.StangenError, match="keep="):
        again.check(by="unused", draws=2)


# Questions


def averages_are_sums_over_predictions(row, fit=None):
    fit = fit or row.fit(draws=2)
    table, bound = fit.model.data, fit.model.compiled.bound
    weights = xr.DataArray(bound.weights(fit.model.compiled.spec.outcome("y")), dims="row")
    low, high = (predicted_at(fit, z=z) for z in (-0.5, 0.5))
    for by, cells in (
        (None, {"": True}),
        ("side", {s: table.side == s for s in ("left", "right")}),
    ):
        found = fit.contrast("y", between="z", levels=[-0.5, 0.5], by=by)["mean"]
        expected = [
            (high - low).weighted(weights * np.asarray(cell)).mean("row").mean(SAMPLES)
            for cell in cells.values()
        ]
        assert_allclose(found, np.ravel(expected), atol=1e-9)
    if low.ndim == 3:
        found = fit.contrast("2*y*size", between="z", levels=[-0.5, 0.5])["mean"]
        expected = ((high - low) * 2 * table["size"].to_numpy()).weighted(weights).mean("row")
        assert_allclose(found, expected.mean(), atol=1e-9)


def a_groups_coefficients_are_its_predictions(row):
    """Under each term that varies by subject, the linear predictor moves by the coefficient."""
    fit, table = row.fit(draws=2), row.table()
    spec, layout = row.model.compiled.spec, row.model.compiled.layout
    group = next(group for group in spec.groups if group.columns[-1] == "subject")
    found = fit.coefficients(group.name)["mean"].unstack()
    rows = table.dropna().groupby("subject").head(1).sort_values([*group.columns])
    rows = rows.assign(x=0.0, z=0.0)

    def linear(predictor, **columns):
        question = prediction_rows(fit, rows.assign(**columns), [ex.Linear(predictor)])
        return question.map(lambda scope: scope.value(ex.Linear(predictor))).mean(axis=(0, 1))

    for effect in layout.effects[group]:
        names = [factor.name for factor in effect.term]
        if not names and not spec.predictors[effect.predictor].is_outcome:
            name = effect.predictor
            terms = (term for peer in spec.predictors[name].peers for term in spec.all_terms(peer))
            if {f.name for term in terms for f in term} <= {"x", "z"}:
                assert_allclose(found[name], fit.evaluate(name, rows).mean(SAMPLES))
        elif names and {*names} <= {"x", "z"}:
            expected = linear(effect.predictor, **dict.fromkeys(names, 1.0))
            expected -= sum(
                linear(effect.predictor, **{name: 1.0}) for name in names[:2] if names[1:]
            )
            expected += linear(effect.predictor) * (-1) ** len(names)
            assert_allclose(found[effect.label], expected)
        elif names == ["mo(item)"]:
            low, high = (linear(effect.predictor, item=end, cond="a", u=0.0) for end in (1, 3))
            assert_allclose(found[effect.label], (high - low) / 2)
        elif names:
            level = effect.label.partition("[")[2][:-1]
            assert_allclose(found[effect.label], linear(effect.predictor, **{names[0]: level}))


def summaries_are_those_of_the_draws(row):
    fit = row.fit(draws=60)
    name = next(name for name in fit.summary().index if name.endswith("x:z"))
    draws = fit.idata.posterior[name]
    assert fit.summary().loc[name, "mean"] == pytest.approx(float(draws.mean()))
    claim = fit.hypothesis(f"`{name}` > {float(draws.median())}")
    assert claim["probability"].item() == pytest.approx(0.5)
    assert fit.diagnostics.max_r_hat == pytest.approx(fit.summary(groups=True)["r_hat"].max())


def memberships_are_bayes_rule(row):
    """Averaged over the data, a family's probability after seeing a value is its weight."""
    table = row.table(subjects=100)
    fit = fit_near(row.text, table, table.attrs["truth"], draws=1, spread=0)
    found, outcome = fit.membership("y"), fit.compiled.spec.outcome("y")
    assert_allclose(found.sum(axis=1), 1)
    weight = prediction_rows(fit).map(lambda scope: scope.value(outcome.components[0].weight))
    scored = fit.model.compiled.bound.counted[outcome.name]
    expected = np.broadcast_to(weight[0, 0], scored.shape)[scored].mean()
    assert abs(found.iloc[:, 0].mean() - expected) < FARTHEST * found.iloc[:, 0].sem()


def loo_is_importance_sampling(row):
    """Near the truth the weights are nearly even, and smoothing leaves them as they are."""
    fit = row.fit(draws=60, spread=0.003)
    (pointwise,) = fit.extend_idata().log_likelihood.values()
    pointwise = pointwise.values.reshape(120, -1)
    if not (fit.compiled.spec.outcome("y").by or fit.compiled.spec.chains):
        assert pointwise.sum() == pytest.approx(float(fit.log_likelihood().sum()))
    assert fit.loo().elpd == pytest.approx((np.log(120) - logsumexp(-pointwise, 0)).sum(), abs=0.02)


def a_check_accepts_the_true_model(row):
    """A quantile that censoring hides has no observed value."""
    table = row.table(subjects=30)
    fit = fit_near(row.text, table, table.attrs["truth"], draws=30, spread=0)
    found = fit.check().table.dropna()
    width = (found["upper"] - found["lower"]) / 4
    assert (
        len(found)
        and ((found["observed"] - found["median"]).abs() <= FARTHEST * width + 1e-9).all()
    ), found


LAWS = [
    stan_has_the_evaluators_density,
    stan_has_no_peak_far_from_the_truth,
    stan_generates_the_evaluators_log_likelihood,
    simulated_data_has_no_gradient_at_the_truth,
    the_mean_is_that_of_many_responses,
    a_mean_is_given_the_recorded_outcomes_that_predict_it,
    weights_are_dropped_and_repeated_rows,
    weights_count_in_a_checks_statistics,
    weights_count_in_the_outcomes_averages,
    one_column_space_gives_one_estimate,
    spelling_changes_nothing,
    order_labels_names_and_units_change_nothing,
    any_rows_in_any_container_predict_as_fitted,
    a_subset_has_its_rows_means,
    saving_and_loading_changes_no_answer,
    averages_are_sums_over_predictions,
    a_groups_coefficients_are_its_predictions,
    summaries_are_those_of_the_draws,
    memberships_are_bayes_rule,
    loo_is_importance_sampling,
    a_check_accepts_the_true_model,
]


# These sample, or draw every figure, and so are left to `make validate`.


def auto_and_noncentered_give_one_posterior(row):
    table = row.table(subjects=10)
    models = [model_of(row.text, table, parameterization=f) for f in ("auto", "noncentered")]
    if not models[0].compiled.program().plan.geometry:
        pytest.skip("the pilot found several modes, or none, so auto is the plain form")
    auto, plain = (model.fit(chains=4, draws=500, cores=1, progress=False) for model in models)
    if not auto.diagnostics.converged:
        pytest.skip(f"auto warns: {auto.diagnostics.problems[0]}")
    assert not plain.run.unmixed_modes
    sizes = np.minimum(auto.summary()["ess_bulk"], plain.summary()["ess_bulk"]).dropna()
    for name, size in sizes.items():
        share = (plain.posterior.values[name] < np.median(auto.posterior.values[name])).mean()
        assert abs(share - 0.5) < FARTHEST * np.sqrt(0.5 / size), name


def the_report_holds_the_summary(row):
    fit = row.fit(draws=60)
    fit.report("report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    for estimate in as_text(fit.summary())["mean"]:
        assert f">{estimate}<" in page


SLOW_LAWS = [auto_and_noncentered_give_one_posterior, the_report_holds_the_summary]
