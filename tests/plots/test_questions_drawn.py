"""The figures of means, contrasts and expressions show the numbers of the tables."""

import numpy as np
import pytest
from made_up import LEARNER, made_up
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy import stats

import stangen
from stangen import StangenError, plots

TABLE = mixed(subjects=4, trials=12)
PSYCHOMETRIC = (
    "k | trials(n) ~ binomial(lapse + (1 - 2*lapse)*Phi(soa/noise));"
    "log(noise) ~ 1 + (1 | subject); params lapse"
)


@pytest.fixture(scope="module")
def fit():
    return made_up("rt | lognormal ~ x + cond*side + (1 | subject)", TABLE, draws=10)


@pytest.fixture(scope="module")
def model():
    return stangen.Model(PSYCHOMETRIC, stangen.design(subject=2, soa=[-2, 0, 2], n=[20]))


def test_means_are_dealt_to_places_colours_and_panels(fit):
    options = {"between": ["cond", "side"], "by": "lab", "prob": 0.8}
    table = fit.means("rt", **options).xs(("right", "south"), level=["side", "lab"])
    panel = plots.means(fit, "rt", **options).axes[1]
    assert panel.get_title() == "lab = south" and panel.lines[1].get_label() == "right"
    assert [tick.get_text() for tick in panel.get_xticklabels()] == table.index.tolist()
    assert_allclose(panel.lines[1].get_ydata(), table["mean"])
    ends = np.array(panel.collections[1].get_segments())[..., 1]
    assert_allclose(ends, table[["lower", "upper"]])


def test_ratios_are_drawn_around_one_on_a_logarithmic_axis(fit):
    table = fit.contrast("rt", between="cond", compare="ratio")
    (panel,) = plots.contrast(fit, "rt", between="cond", compare="ratio").axes
    points, null = panel.lines
    assert [tick.get_text() for tick in panel.get_yticklabels()] == table.index.tolist()
    assert_allclose(points.get_xdata(), table["mean"])
    assert panel.get_xscale() == "log" and null.get_xdata()[0] == 1


def test_a_curve_of_an_expression_is_its_adjusted_means(fit):
    line = plots.curves(fit, "x", expression="rt > 2", color="side").axes[0].lines[1]
    table = fit.means("rt > 2", at={"x": line.get_xdata()}, by="side")
    assert_allclose(line.get_ydata(), table.xs("right", level="side")["mean"])


def test_a_curve_along_a_column_that_is_not_read_splits_the_rows():
    fit = made_up(LEARNER, TABLE, draws=5)
    line = plots.curves(fit, "trial", expression="q[1]").axes[0].lines[0]
    assert_allclose(line.get_ydata(), fit.means("q[1]", by="trial")["mean"])


def test_recorded_angles_are_drawn_at_their_mean_direction():
    table = TABLE.assign(angle=np.resize([3.0, -3.0], len(TABLE)))
    (panel,) = plots.curves(made_up("angle | von_mises ~ lab", table, draws=2), "lab").axes
    (means,) = (line for line in panel.lines if line.get_gid() == "means")
    assert_allclose(np.abs(means.get_ydata()), np.pi)


def test_a_model_is_drawn_over_a_grid_of_values(model):
    figure = plots.curves(model, "soa", values={"lapse": [0, 0.1], "noise": [1, 2, 4]})
    panel = figure.axes[2]
    x, y = panel.lines[1].get_data()
    assert panel.get_title() == "noise = 4" and panel.lines[1].get_label() == "0.1"
    assert_allclose(y, 0.1 + 0.8 * stats.norm.cdf(x / 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "or values for the model's parameters"),
        ({"values": {"lapse": [0, 0.1]}}, "needs of noise\\."),
        ({"values": {"laps": 0.1}}, "Did you mean 'lapse'"),
        ({"values": {"lapse": 0.1, "noise": [1, -1]}}, "cannot be -1"),
        ({"values": {"lapse": [0.1, 3], "noise": 1}}, "lapse|undefined|computed"),
        ({"values": {"lapse": 0.1, "noise": 1}, "groups": "new"}, "typical group"),
    ],
)
def test_values_that_draw_nothing_are_refused(model, options, message):
    with pytest.raises(StangenError, match=message):
        plots.curves(model, "soa", **options)
