"""Laws of the figures of means: the numbers that are drawn are those of the tables."""

import numpy as np
from matrix.laws import FARTHEST, SAMPLES, predicted_at, reads_true_values
from matrix.question_laws import few_draws, one_point, weights_of
from numpy.testing import assert_allclose

from stangen import plots

POINTS = [0.0, 0.4]


def drawn(figure):
    """The places, and the heights as (places, curves). The data is left out."""
    lines = [line for line in figure.axes[0].lines if line.get_gid() is None]
    return lines[0].get_xdata(), np.transpose([line.get_ydata() for line in lines])


def has_trials(fit):
    return "trials" in fit.compiled.spec.outcome("y").additions


def assert_table(heights, table):
    assert_allclose(np.ravel(heights), table["mean"], atol=1e-9)


def mean_text(fit):
    return "y/n" if has_trials(fit) else "y"


def a_curve_averages_the_predictions(row):
    fit = few_draws(row)
    places, heights = drawn(plots.curves(fit, "z", outcome="y"))
    for end in (0, -1):
        each = predicted_at(fit, z=places[end])
        if has_trials(fit):
            each = each / fit.data.n.to_numpy()
        expected = each.weighted(weights_of(fit)).mean("row").mean(SAMPLES)
        assert_allclose(heights[end], expected, atol=1e-9)


def a_curve_is_the_table_of_means(row):
    fit = few_draws(row)
    places, heights = drawn(plots.curves(fit, "z", outcome="y", groups="none"))
    assert_table(heights[::24], fit.means(mean_text(fit), at={"z": places[::24]}, groups="none"))


def a_curve_of_an_expression_is_the_table_of_means(row):
    fit = few_draws(row)
    y = fit.data.y.dropna()
    is_measured = y.dtype.kind in "if" and not fit.compiled.spec.outcome("y").levels
    text = f"y > {y.median()}" if is_measured else f"y == {y.tolist()[0]!r}"
    heights = drawn(plots.curves(fit, "z", expression=text, at={"z": POINTS}))[1]
    assert_table(heights, fit.means(text, between="z", levels=POINTS))


def a_curve_of_given_values_is_that_of_a_fit_at_them(row):
    fit = row.fit(draws=1, spread=0)
    names = [name for variable in fit.compiled.layout.variables for name in variable.entries]
    values = {name: float(fit.posterior.values[name][0]) for name in names}
    places, heights = drawn(plots.curves(row.model, "z", outcome="y", values=values))
    options = {"at": {"z": places[::24]}, "groups": "none"}
    if reads_true_values(fit):
        # Given values have no true ones, so both sides draw those about 300 times, as for new rows.
        new = row.table()[weights_of(fit).values > 0].drop(columns="y")
        table = one_point(row).means(mean_text(fit), data=new, **options)
        errors = table["sd"] * np.sqrt(2 / 300)
        assert (abs(np.ravel(heights[::24]) - table["mean"]) < FARTHEST * errors).all()
    else:
        assert_table(heights[::24], fit.means(mean_text(fit), **options))


def figures_of_means_and_contrasts_are_their_tables(row):
    fit, options = few_draws(row), {"between": "z", "levels": POINTS}
    lines = plots.means(fit, "y", **options).axes[0].lines
    assert_table(np.transpose([line.get_ydata() for line in lines]), fit.means("y", **options))
    *lines, _ = plots.contrast(fit, "y", **options).axes[0].lines
    assert_table([line.get_xdata() for line in lines], fit.contrast("y", **options))


OF_THE_MEAN = [
    a_curve_averages_the_predictions,
    a_curve_is_the_table_of_means,
    a_curve_of_given_values_is_that_of_a_fit_at_them,
    figures_of_means_and_contrasts_are_their_tables,
]
LAWS = [*OF_THE_MEAN, a_curve_of_an_expression_is_the_table_of_means]
SLOW_LAWS = []
