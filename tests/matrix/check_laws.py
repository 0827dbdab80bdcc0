"""The laws of checks on expressions, of true values in figures, and of recovery from a fit."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from matrix.laws import _owner, weighted_and_repeated
from matrix.models import fit_near
from numpy.testing import assert_allclose

import stangen
from stangen.analysis.simulation.truths import read_truth, relative_predictors
from stangen.studies.posterior_truths import PosteriorTruths
from stangen.studies.simulators import Simulator


def amount(row):
    """An expression of the first outcome that is a number, whatever its family."""
    return '(y == "up")' if row.levels and "up" in row.levels.get("y", ()) else "y"


def with_history(row):
    """What the row's states add to an expression."""
    reads = {"q[side, y]": "q[side, y]", "q[first]": "q[first]", "state last =": "last"}
    reads["mean_so_far"] = "mean_so_far"
    return "".join(f" + {read}" for sign, read in reads.items() if sign in row.text)


def a_check_summarizes_each_replicate_as_if_it_were_the_data(row):
    """Weights are fractions here, so that no row is replicated twice."""
    table = row.table().assign(w=lambda t: t.w * 0.7)
    fit = fit_near(row.text, table, row.truth, draws=1)
    middle = 0.5 if "==" in amount(row) else float(table.y.astype(float).mean())
    text = f"{amount(row)}*size + tanh({_owner(fit)}){with_history(row)}"
    split = f"{amount(row)} > {middle}"
    options = {"statistic": ["mean", "sum", 0.3], "by": ["side", split], "outcome": "y"}
    check = fit.check(text, free=True, **options)
    bound = fit.compiled.bound
    outcome = fit.compiled.spec.outcome("y")
    weights = bound.weights(outcome) * bound.drawable(outcome)

    def summaries(data, draw):
        values = fit.evaluate(text, data).values[draw, 0]
        is_high = (data.y == "up" if "==" in split else data.y.astype(float) > middle).astype(int)
        rows = pd.DataFrame({"x": values, "w": weights, "side": data.side, "high": is_high})
        found = {}
        for cell, part in rows[weights > 0].sort_values("x").groupby(["side", "high"]):
            found[*cell, "mean"] = np.average(part.x, weights=part.w)
            found[*cell, "sum"] = part.x @ part.w
            found[*cell, "30% quantile"] = part.x[
                part.w.cumsum() >= 0.3 * part.w.sum() - 1e-9
            ].iloc[0]
        return pd.Series(found).reindex(check.table.index)

    replicate = table.assign(**{name: x.values[1] for name, x in check.replicated.items()})
    expected = summaries(replicate, 1)
    is_sum = expected.index.get_level_values("statistic") == "sum"
    assert expected.notna().any() and not replicate.y.astype(object).equals(table.y.astype(object))
    assert_allclose(check.draws.loc[1], expected.mask(is_sum, expected.fillna(0)), atol=1e-9)
    observed = (summaries(table, 0) + summaries(table, 1)) / 2
    assert_allclose(check.table["observed"], observed.mask(is_sum, observed.fillna(0)), atol=1e-9)


def weights_count_in_a_check_of_an_expression(row):
    one, other = (
        fit.check(f"{amount(row)}*size", statistic=["mean", "sd", 0.7, "count"], by="side", draws=2)
        for fit in weighted_and_repeated(row)
    )
    pd.testing.assert_frame_equal(*(x.table[["observed", "rows"]] for x in (one, other)))
    counts = [x.draws.xs("count", level="statistic", axis=1) for x in (one, other)]
    pd.testing.assert_frame_equal(*counts)


def a_recovery_simulates_one_draw_on_the_fits_rows(row):
    """Its truth, read back, is that draw; and the table has the gaps that the fit's has."""
    fit = row.fit(draws=1)
    table = Simulator(fit.model, PosteriorTruths(fit, "known", ()).draw(0), (), keeps_gaps=True)(1)
    truth, values = read_truth(fit, table), fit.posterior.values
    name = next(name for name in values if name.endswith("x:z"))
    (at,) = np.flatnonzero(values[name] == truth.number(name))
    is_relative = bool(relative_predictors(fit.compiled.layout))
    constants = {n for n, p in fit.compiled.parameters.items() if p.constant is not None}
    redrawn = {latent.name for latent in fit.compiled.layout.latent_rows}
    for name, draws in ((name, values[name]) for name in values.keys() - constants - redrawn):
        is_known = ~np.isnan(truth.values[name][0]) | (not is_relative)
        assert_allclose(truth.values[name][0][is_known], draws[at][is_known], err_msg=name)
    assert table.y[row.table().y.isna()].isna().all() and table.y.notna().mean() > 0.7


LAWS = [
    a_check_summarizes_each_replicate_as_if_it_were_the_data,
    weights_count_in_a_check_of_an_expression,
    a_recovery_simulates_one_draw_on_the_fits_rows,
]


# These sample, or draw figures, and so are left to `make validate`.


def a_saved_fit_is_recovered_from_its_own_draws(row):
    fit = row.fit(draws=2)
    fit.save("fit.nc")
    quick = {"chains": 1, "draws": 20, "warmup": 40, "max_depth": 5, "cores": 1}
    study = stangen.recover(stangen.load("fit.nc"), replications=1, progress=False, **quick)
    truth = study.table.query("level == 'population'").set_index("parameter")["truth"].dropna()
    draws = pd.DataFrame({name: fit.posterior.values[name] for name in truth.index})
    assert len(truth) and np.isclose(draws, truth).all(axis=1).sum() == 1


def figures_mark_the_truth_where_a_fit_at_the_truth_lies(row):
    fit = row.fit(draws=2, spread=0)
    name = next(name for name in fit.posterior.values if name.endswith("x:z"))
    figure = stangen.plots.prior_posterior(fit, name, truth=row.table())
    (mark,) = (line for line in figure.axes[0].lines if line.get_label() == "true value")
    assert mark.get_xdata()[0] == row.truth[name]
    for group in fit.compiled.spec.groups:
        for panel in stangen.plots.groups(fit, group.name, truth=row.table()).axes:
            lines = {line.get_label(): line.get_xdata() for line in panel.lines}
            if panel.get_xlabel() not in relative_predictors(fit.compiled.layout):
                assert_allclose(lines["true value"], lines["mean and 95% interval"])


def a_report_holds_an_added_check(row):
    fit = row.fit(draws=60)
    check = fit.check(f"{amount(row)}*size", by="trial", draws=10)
    fit.report("report.html", add={"Mine": check})
    mine = re.search(r"<h3>Mine.*?<h2", Path("report.html").read_text("utf-8"), re.DOTALL)[0]
    assert "<img" in mine and all(f">{x}<" in mine for x in check.as_text()["observed"])


SLOW_LAWS = [
    a_saved_fit_is_recovered_from_its_own_draws,
    figures_mark_the_truth_where_a_fit_at_the_truth_lies,
    a_report_holds_an_added_check,
]
