"""A curve, and the data that is laid over it, are of one quantity on the same rows."""

import numpy as np
import pandas as pd
import pytest
from made_up import LEARNER, by_row, made_up, values_of_options
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy.special import expit

import stangen
from stangen import StangenError, plots

TABLE = mixed(subjects=4, trials=12)
BANDIT = """
choice ~ categorical(softmax(beta*q))
sequence trial | subject
state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
logit(alpha), log(beta) ~ 1 + (1|p|subject)
reward ~ bernoulli(choice == 1)
"""


@pytest.fixture(scope="module")
def fit():
    return made_up("rt | lognormal ~ x + side + (1 | subject)", TABLE, draws=3)


def marks(figure, kind=None, panel=0):
    """The places and heights of each curve, or of the data's "rows" or "means"."""
    return [line.get_xydata().T for line in figure.axes[panel].lines if line.get_gid() == kind]


def caption(figure):
    return " ".join(figure.get_supxlabel().split())


@pytest.mark.parametrize("options", [{}, {"groups": "known"}, {"expression": "k/n"}])
def test_proportions_count_by_rows_in_the_curve_and_in_the_data(options):
    table = pd.DataFrame({"x": [0, 0, 1, 1], "z": [-2, 1] * 2, "n": [2, 100] * 2})
    table["k"] = [0, 80, 1, 90]
    values = {"b_Intercept": 0, "b_x": 1, "b_z": 1}
    figure = plots.curves(made_up("k | trials(n) ~ x + z", table, values, spread=0), "x", **options)
    ((x, y),), ((_, shares),) = marks(figure), marks(figure, "means")
    assert_allclose(y, (expit(x - 2) + expit(x + 1)) / 2)
    assert_allclose(shares, [0.4, 0.7])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"groups": "none"}, TABLE.rt),
        ({"groups": "new"}, TABLE.rt),
        ({"expression": "log(rt)"}, np.log(TABLE.rt)),
        ({"expression": "rt > 1"}, TABLE.rt > 1),
    ],
)
def test_the_data_is_drawn_where_it_gives_the_expression(fit, options, expected):
    ((_, means),) = marks(plots.curves(fit, "side", **options), "means")
    assert_allclose(means, expected.groupby(TABLE.side).mean())


@pytest.mark.parametrize(
    "options", [{"expression": "rt/sigma"}, {"at": {"side": "left"}}, {"over": "cells"}]
)
def test_the_data_is_left_out_where_it_is_of_something_else(fit, options):
    figure = plots.curves(fit, "x", **options)
    assert marks(figure) and not marks(figure, "rows") and not marks(figure, "means")


def test_a_function_of_censored_values_is_not_drawn_as_data():
    fit = made_up("y | cens(flag) ~ x", TABLE, draws=2)
    assert not marks(plots.curves(fit, "x", expression="y > 0"), "means")


def test_each_curve_spans_its_own_rows_in_quarters_of_a_measurement(fit):
    figure = plots.curves(fit, "x", by="z")
    for panel, (_, rows) in enumerate(TABLE.groupby(pd.qcut(TABLE.z, 4), observed=True)):
        ((x, y),) = marks(figure, panel=panel)
        assert_allclose(x[[0, -1]], [rows.x.min(), rows.x.max()])
        assert y[0] == pytest.approx(float(fit.predict(rows.assign(x=x[0])).mean()))


def test_balanced_cells_are_split_along_a_column_that_is_not_read(fit):
    ((_, y),) = marks(plots.curves(fit, "cond", over="cells"))
    assert_allclose(y, fit.means("rt", by="cond", over="cells")["mean"])


def test_a_state_is_set_and_the_others_keep_their_history():
    fit = made_up(LEARNER, TABLE, draws=3)
    ((x, y),) = marks(plots.curves(fit, "q[1]"))
    other = values_of_options(TABLE, fit.posterior.draws["alpha"])[..., 0]
    assert_allclose(y, [expit(by_row(fit, "beta") * (point - other)).mean() for point in x])


def test_a_column_that_feeds_a_state_is_set_only_when_its_values_are_listed():
    text = "y ~ a*(x - last); sequence trial | subject; state last = 0 -> x; params a"
    fit = made_up(text, TABLE, {"a": 1}, spread=0)
    figure = plots.curves(fit, "x", bins=2)
    change = TABLE.x - TABLE.groupby("subject").x.shift(fill_value=0)
    assert_allclose(marks(figure)[0][1], change.groupby(TABLE.x > TABLE.x.median()).mean())
    assert "x also enters a state" in caption(figure)
    # With x the same throughout, only the first of 12 trials brings a change.
    assert_allclose(marks(plots.curves(fit, "x", at={"x": [0, 6]}))[0][1], [0, 0.5])


@pytest.mark.parametrize("copula", ["", "; copula(choice, y)"])
def test_a_cause_of_a_recorded_outcome_is_not_set_apart_from_it(copula):
    text = "choice ~ x; y | gaussian ~ a*(choice == (x > 0)); a ~ normal(0, 1)"
    figure = plots.curves(
        made_up(text + copula, TABLE, {"a": 1}, spread=0), "x", outcome="y", bins=2
    )
    correct = (TABLE.choice == (TABLE.x > 0)).groupby(TABLE.x > TABLE.x.median()).mean()
    assert_allclose(marks(figure)[0][1], correct)
    assert "x also affects choice" in caption(figure)


def test_a_column_that_starts_a_state_is_set_there_too():
    text = "y ~ a*(x + last); sequence trial | subject; state last = x -> 0; params a"
    fit = made_up(text, TABLE.assign(x=TABLE.subject), {"a": 1}, spread=0)
    assert_allclose(marks(plots.curves(fit, "x", at={"x": [0, 12]}))[0][1], [0, 13])


@pytest.mark.parametrize("groups", ["known", "none"])
def test_a_learner_with_no_fitted_row_is_left_out(groups):
    text = LEARNER.replace("q[0])\n", "q[0]) + offset(x)\n") + "logit(alpha) ~ 1 + (1 | subject)"
    fit = made_up(text, TABLE.assign(x=TABLE.x.where(TABLE.subject > 1)), draws=2)
    ((x, y),) = marks(plots.curves(fit, "x", groups=groups))
    assert_allclose(y[::24], fit.means("choice", at={"x": x[::24]}, groups=groups)["mean"])


@pytest.mark.parametrize(("x", "options"), [("x", {"color": "fast"}), ("fast", {}), ("2*fast", {})])
def test_a_column_that_follows_from_the_outcome_does_not_split_a_curve(x, options):
    fit = made_up("rt | lognormal ~ x", TABLE.assign(fast=1 * (TABLE.rt < 1)), draws=2)
    with pytest.raises(StangenError, match="'fast' follows from 'rt'"):
        plots.curves(fit, x, **options)


def test_a_coefficient_can_be_a_factor_of_the_expression(fit):
    ((x, y),) = marks(plots.curves(fit, "x", expression="b_x*x"))
    assert_allclose(y, x * fit.posterior.draws["b_x"].mean())


def test_a_factor_of_a_function_is_drawn_at_recorded_values():
    fit = made_up("y ~ factor(2*trial)", TABLE, draws=2)
    ((x, y),) = marks(plots.curves(fit, "trial"))
    assert_allclose(x, np.arange(1, 13))
    assert_allclose(y, fit.predict(TABLE.head(12)).mean(["chain", "draw"]))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ("x", {"bins": -3, "groups": "known"}, "bins cannot be -3"),
        ("x", {"bins": 0, "expression": "sigma*x"}, "bins cannot be 0"),
        ("x", {"levels": {"rt": [1, 2]}}, "a fit has its own"),
        ("x", {"color": "rt"}, "split the rows by it"),
        ("rt", {}, "split the rows by it"),
        ("log(rt)", {}, "split the rows by it"),
    ],
)
def test_options_that_draw_nothing_true_are_refused(fit, x, options, message):
    with pytest.raises(StangenError, match=message):
        plots.curves(fit, x, **options)


def test_an_ordinal_outcome_with_no_data_is_drawn_at_given_levels():
    model = stangen.Model("y | cumulative ~ x", stangen.design(x=[0, 1, 2]))
    values = {"b_x": 1, "cutpoint": [0, 1]}
    with pytest.raises(StangenError, match="levels of 'y' are not known"):
        plots.curves(model, "x", values=values)
    (x, low), _, (_, high) = marks(plots.curves(model, "x", values=values, levels={"y": [1, 2, 3]}))
    assert_allclose([low, high], [expit(-x), expit(x - 1)])


def test_a_learner_with_no_data_says_what_it_needs_and_then_learns():
    model = stangen.Model(BANDIT, stangen.design(subject=20, trial=20))
    options = {"values": {"alpha": [0.1, 0.5], "beta": 3}, "levels": {"choice": [1, 2]}}
    for change, message in [
        ({"levels": None}, "levels of 'choice' are not known"),
        ({"free": False}, "add free=True"),
        ({"values": {"alpha": 0.1}}, r"needs of beta\."),
    ]:
        with pytest.raises(StangenError, match=message):
            plots.curves(model, "trial", **{"free": True, **options, **change})
    figure = plots.curves(model, "trial", free=True, **options)
    for panel, alpha in enumerate([0.1, 0.5]):
        trial, first_arm = marks(figure, panel=panel)[0]
        assert_allclose(trial, np.arange(1, 21))
        # Half of the first choices are of the arm that pays.
        assert_allclose(first_arm[:2], [0.5, 0.25 + expit(3 * alpha) / 2], atol=0.015)
