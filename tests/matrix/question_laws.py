"""Laws of the questions to a fit: means, contrasts, slopes and R² are sums over `predict`."""

import functools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matrix.laws import FARTHEST, SAMPLES, each_outcome, predicted_at, regression
from numpy.testing import assert_allclose

import stangen
from stangen import StangenError
from stangen.ir.writing import written


@functools.cache
def few_draws(row):
    return row.fit(draws=1, spread=0.02)


@functools.cache
def one_point(row):
    """Many copies of the true values, to simulate from."""
    return row.fit(draws=150, spread=0)


def weights_of(fit):
    return xr.DataArray(fit.compiled.bound.weights(fit.compiled.spec.outcome("y")), dims="row")


def mean_at(fit, **columns):
    """(chain, draw), and any levels."""
    means = predicted_at(fit, **columns)
    return means.weighted(weights_of(fit)).mean("row").to_numpy()


@functools.cache
def corners(row):
    return np.array([mean_at(few_draws(row), x=x, z=z) for x in (0.0, 0.3) for z in (0.0, 0.4)])


def assert_draws(found, expected, **tolerance):
    assert_allclose(found.to_numpy().reshape(np.shape(expected)), expected, **tolerance)


def means_and_their_ratios_are_sums_over_predictions(row):
    fit = few_draws(row)
    cells = corners(row)[2:]
    options = {"between": "z", "levels": [0, 0.4], "at": {"x": 0.3}, "summary": False}
    assert_draws(fit.means("y", **options), np.moveaxis(cells, 0, 2), atol=1e-9)
    if (cells > 0).all() or (cells < 0).all():
        assert_draws(fit.contrast("y", compare="ratio", **options), cells[1] / cells[0], rtol=1e-7)
    else:
        with pytest.raises(StangenError, match="changes sign"):
            fit.contrast("y", compare="ratio", **options)


def an_interaction_is_a_difference_of_differences(row):
    fit = few_draws(row)
    levels = {"x": [0, 0.3], "z": [0, 0.4]}
    found = fit.contrast("y", between=["x", "z"], levels=levels, summary=False)
    assert_draws(found, np.tensordot([1, -1, -1, 1], corners(row), 1), atol=1e-9)


def a_slope_is_the_limit_of_differences(row):
    fit = few_draws(row)
    below, above = (mean_at(fit, z=fit.data.z + step) for step in (-0.01, 0.01))
    found = fit.slopes("y", of="z", summary=False)
    assert_draws(found, (above - below) / 0.02, rtol=2e-3, atol=2e-6)


def in_cells(fit, rows):
    """A cell sets a predictor's true value, as a row without its standard error does."""
    spec = fit.compiled.spec
    errors = spec.columns(latent.error for each in spec.measured for latent in each)
    return regression(fit, rows.drop(columns=errors))


def a_cell_has_its_numbers_at_their_means(row):
    fit = few_draws(row)
    one = fit.data.dropna().head(1)
    rows = one.iloc[[0, 0, 0]].assign(trial=[1, 2, 3], z=[0.0, 0.1, 0.8])
    expected = in_cells(fit, one.assign(z=0.3)).squeeze("row")
    assert_draws(fit.means("y", over="cells", data=rows, summary=False), expected, atol=1e-9)


def cells_cross_the_factors(row):
    """Three of the four combinations are given, one of them twice."""
    fit = few_draws(row)
    one = fit.data.dropna().head(1).iloc[[0] * 4].assign(trial=[1, 2, 3, 4])
    given = one.assign(cond=["a", "a", "a", "b"], side=["left", "left", "right", "left"])
    crossed = one.assign(cond=["a", "a", "b", "b"], side=["left", "right"] * 2)
    expected = in_cells(fit, crossed).mean("row")
    assert_draws(fit.means("y", over="cells", data=given, summary=False), expected, atol=1e-9)


def r2_is_the_share_of_simulated_variance(row):
    fit, table, spec = one_point(row), row.table(), row.model.compiled.spec
    found, outcome = fit.thinned(1).r2("y")["mean"].item(), spec.outcome("y")
    left = "y" if outcome.family.support.kind == "binary" else written(outcome.response)
    trials = table.n.to_numpy() if "trials" in outcome.additions else 1
    mean = fit.thinned(1).predict(outcome=left).mean(SAMPLES) / trials
    y = fit.predict(kind="response", outcome=left) / trials
    is_kept = y.notnull()
    drawn = {o.name for o in spec.scored if not o.latent}
    for name in drawn & {*spec.columns(outcome.inputs, history=False)}:
        is_kept &= fit.predict(kind="response", outcome=name) == table[name].to_numpy()
    weights, squares = weights_of(fit), ((y - mean) ** 2).where(is_kept)
    if outcome.error:
        # Replicates have the error of mi(se), and R² is of the true values.
        squares -= table[written(outcome.error)].to_numpy() ** 2
    shares = weights / weights.sum() / is_kept.sum(SAMPLES).clip(1)
    residual = (squares.fillna(0) * shares).sum()
    # Rows of one subject may share a family, so each draw's rows count as one.
    errors = ((squares - squares.mean(SAMPLES)).fillna(0) * shares).sum("row")
    size = max(float(weights.sum()), int((weights > 0).sum()))
    explained = mean.weighted(weights).var() * size / (size - 1)
    assert abs(explained * (1 / found - 1) - residual) < FARTHEST * np.sqrt((errors**2).sum())


def a_saved_fit_has_the_same_means(row):
    fit = few_draws(row)
    fit.save("fit.nc")
    found = (f.means("y", between="z", levels=[1]) for f in (fit, stangen.load("fit.nc")))
    pd.testing.assert_frame_equal(*found)


def a_total_effect_is_the_mean_of_free_runs(row):
    name = "confidence" if "confidence" in row.text else "y"
    fit, table = one_point(row), row.table()
    found = fit.thinned(1).means(name, between="z", levels=[1], free=True)["mean"]
    y = each_outcome(fit.predict(table.assign(z=1.0), kind="response", free=True))[name]
    outcome = fit.compiled.spec.outcome(name)
    weights = xr.DataArray(fit.compiled.bound.weights(outcome), dims="row")
    if outcome.family.support.has_levels:
        y = y == xr.DataArray(list(outcome.levels), dims="level")
    runs = y.astype(float).weighted(weights).mean("row")
    # The mean is itself of 20 runs in each of 2 draws.
    error = runs.std(SAMPLES).to_numpy() * np.sqrt(1 / 40 + 1 / 300)
    assert (abs(found.to_numpy() - runs.mean(SAMPLES).to_numpy()) < FARTHEST * error).all()


def a_mean_direction_is_that_of_all_responses(row):
    fit = one_point(row)
    found = fit.thinned(1).means("y", between="z", levels=[1])["mean"].item()
    angles = fit.predict(row.table().assign(z=1.0), kind="response").to_numpy()
    across = np.sin(angles - found)
    assert abs(across.mean()) < FARTHEST * across.std() / np.sqrt(across.size)
    assert np.cos(angles - found).mean() > 0


OF_THE_MEAN = [
    means_and_their_ratios_are_sums_over_predictions,
    an_interaction_is_a_difference_of_differences,
    a_slope_is_the_limit_of_differences,
    a_cell_has_its_numbers_at_their_means,
    cells_cross_the_factors,
    a_saved_fit_has_the_same_means,
]
LAWS = [
    *OF_THE_MEAN,
    r2_is_the_share_of_simulated_variance,
    a_total_effect_is_the_mean_of_free_runs,
    a_mean_direction_is_that_of_all_responses,
]
SLOW_LAWS = []
