"""Figures show the fit's own numbers, and every kind draws for every kind of model."""

import io
import re

import numpy as np
import pytest
from made_up import LEARNER, made_up
from numpy.testing import assert_allclose
from sample_tables import mixed

import stangen
from stangen import StangenError, plots
from stangen.cli import main

TABLE = mixed(subjects=4, trials=12)
CUTS = {"cutpoint[1]": -1, "cutpoint[2]": 0, "cutpoint[3]": 1.5}


@pytest.fixture(scope="module")
def fit():
    return made_up("y ~ x + (x | subject)", TABLE, {"cor_subject__Intercept__x": 0})


def has_line(axes, ys):
    """Whether some line, or some set of points, has these values along one axis."""
    drawn = [line.get_xydata() for line in axes.lines]
    drawn += [np.asarray(points.get_offsets()) for points in axes.collections]
    columns = [np.sort(column) for xy in drawn for column in xy.T if len(column) == len(ys)]
    return any(np.allclose(column, np.sort(ys)) for column in columns)


def test_traces_are_the_chains(fit):
    (axes,) = plots.trace(fit, "b_x").axes
    assert all(has_line(axes, chain) for chain in fit.posterior.draws["b_x"])


def test_pairs_mark_each_divergence():
    fit = made_up("y ~ x", TABLE)
    fit.posterior.stats["diverging"][0, [3, 7, 9]] = True
    marked = fit.posterior.draws["b_x"][0, [3, 7, 9]]
    assert any(has_line(axes, marked) for axes in plots.pairs(fit, ["b_x", "sigma"]).axes)


def test_group_estimates_are_the_coefficients(fit):
    means = fit.coefficients("subject")["mean"].unstack()
    for axes in plots.groups(fit).axes:
        assert any(has_line(axes, means[name]) for name in means)


def test_shrinkage_starts_from_each_levels_least_squares(fit):
    slopes = [np.polyfit(rows.x, rows.y, 1)[0] for _, rows in TABLE.groupby("subject")]
    assert any(has_line(axes, slopes) for axes in plots.shrinkage(fit).axes)


def test_a_curve_is_the_prediction(fit):
    (axes,) = plots.curves(fit, "x", by="subject", only=[2]).axes
    x, y = max((line.get_xydata() for line in axes.lines if line.get_ls() == "-"), key=len).T
    expected = fit.predict({"x": x, "subject": np.full(x.size, 2)}).mean(["chain", "draw"])
    assert_allclose(y, expected, atol=1e-9)


def test_a_state_is_drawn_in_trial_order():
    fit = made_up(LEARNER, TABLE.sample(frac=1, random_state=0))
    (axes,) = plots.state(fit, "q[1]", only=[3]).axes
    expected = fit.evaluate("q[1]").mean(["chain", "draw"]).to_pandas().sort_index()
    assert_allclose(axes.lines[0].get_ydata(), expected[TABLE.subject == 3])


def test_a_check_finds_what_the_model_misses():
    right = {"b_Intercept": TABLE.y.mean(), "sigma": TABLE.y.std()}
    good, bad = (
        made_up("y ~ 1", TABLE, right | {"sigma": s}).check() for s in (right["sigma"], 0.3)
    )
    assert good.table.loc[("y", "sd"), "observed"] == pytest.approx(TABLE.y.std(), rel=0.02)
    assert 0.2 < good.table.loc[("y", "sd"), "p_above"] < 0.8
    assert bad.table.loc[("y", "sd"), "p_above"] == 0


def test_a_prior_check_needs_no_outcome():
    model = stangen.Model("choice ~ bias; bias ~ normal(2, 0.01)", stangen.design(trial=400))
    check = stangen.prior_check(model)
    assert check.replicated["choice"].mean() == pytest.approx(0.881, abs=0.01)
    assert check.plot().axes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k | trials(n) ~ x", {}),
        ("count | zero_inflated_poisson ~ x", {}),
        ("rating | cumulative ~ x", CUTS),
        ("cond ~ x", {}),
        ("rt | wiener + dec(choice) ~ x", {"bs": 2, "ndt": 0.2}),
        ("rt | weibull + cens(flag) ~ x", {"shape": 2}),
        ("confidence | zero_one_inflated_beta ~ x", {}),
    ],
)
def test_checks_and_curves_suit_each_family(text, values):
    fit = made_up(text, TABLE, values, spread=0.02)
    for figure in (plots.check(fit, by="side", draws=20), plots.curves(fit, "x", color="side")):
        assert any(axes.has_data() for axes in figure.axes)
        figure.savefig(io.BytesIO(), dpi=20)


def test_a_misspelled_name_is_explained(fit):
    with pytest.raises(StangenError, match="sigma"):
        plots.trace(fit, "sgima")


def test_the_report_stands_alone_and_keeps_text_as_text(tmp_path):
    table = TABLE.assign(side=TABLE.side.replace("right", r"<script>$\x$"))
    made_up("y ~ side; rt | lognormal ~ x; copula(y, rt)", table).save(tmp_path / "fit.nc")
    with pytest.raises(SystemExit) as ended:
        main(["report", str(tmp_path / "fit.nc"), "-o", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not ended.value.code
    assert "<script" not in page
    assert "b_y_side[left]" in page
    assert "&lt;script&gt;" in page
    assert page.count("<img") >= 5
    assert not re.search(r'(src|href)="(?!data:|#)', page)
