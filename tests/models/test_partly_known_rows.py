"""Rows that have only some of what a model needs, in the table or in some of the draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose

import stangen
from stangen import StangenError, StangenWarning
from stangen.ir.expressions import Column
from stangen.numeric.chains import beliefs
from stangen.numeric.states import TableScope

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)), columns=["x", "y", "z"])
TABLE = TABLE.assign(t=np.arange(12) % 3, g=np.arange(12) // 3, train=np.arange(12) < 9, se=0.5)
TABLE = TABLE.assign(u=TABLE.g * 1.0, score=np.sin(TABLE.g), k=[1, 2, 3] * 3 + [1, 4, 4])


def test_a_measurement_whose_predictor_is_empty_has_no_true_value():
    table = TABLE.assign(z=TABLE.z.where(TABLE.train), y=TABLE.y.where(TABLE.train))
    fit = made_up("y ~ mi(x); x | gaussian + mi(se) ~ z", table)
    for data in (None, table, table.assign(x=table.x + 1)):
        assert (np.isnan(fit.evaluate("mi(x)", data)) == ~table.train.to_numpy()).all()
    assert_allclose(fit.means("y")["mean"], fit.means("y", data=table[:9])["mean"])
    assert np.isfinite(fit.predict(outcome="y", at={"x": 1})).all()


def test_a_measurement_of_a_level_needs_its_level():
    fit = made_up("y ~ me(u, se, gr=g)", TABLE)
    assert (fit.evaluate("me(u, se, gr=g)", {"u": [9.0]}) == 9).all()
    with pytest.raises(StangenError, match="the rows need 'g'"):
        fit.predict({"u": [9.0], "se": [1.0]})


@pytest.mark.parametrize("family", ["categorical", "cumulative", "cumulative + thres(gr=t)"])
def test_a_level_is_not_learned_from_outside_the_subset(family):
    text = f"k | {family} + subset(train) ~ x"
    table = TABLE.assign(t=TABLE.g % 2)
    with pytest.raises(StangenError, match="'k' is 4 only outside its subset"):
        stangen.Model(text, table)
    stangen.Model(text, table.assign(k=table.k.where(table.train)))
    stangen.Model(text, table.assign(k=pd.Categorical(table.k, ordered=True)))


def test_levels_that_are_on_the_scale_anyway_may_lie_outside_the_subset():
    stangen.Model("k | cumulative + thres(3) + subset(train) ~ x", TABLE)
    stangen.Model("k | cumulative + subset(train) ~ x", TABLE.assign(k=[2, 4, 5] * 3 + [1, 3, 3]))
    with pytest.raises(StangenError, match=r"outside subset\(\) count too"):
        stangen.Model("k | bernoulli + subset(k2) ~ x", TABLE.assign(k=TABLE.t, k2=TABLE.t < 2))


@pytest.mark.parametrize("options", [{}, {"optimize": False}])
def test_a_level_is_scored_on_a_row_inside_the_subset(options):
    model = stangen.Model("score | per(g) + subset(t > 0 & g < 3) ~ u", TABLE, **options)
    assert np.flatnonzero(model.compiled.bound.counted["score"]).tolist() == [1, 4, 7]
    assert_agrees(model, points=2)


def test_a_score_and_its_predictor_on_different_rows_are_named():
    text, table = "score | per(g) ~ u", TABLE.assign(score=TABLE.score.where(TABLE.t == 1))
    with pytest.raises(StangenError, match="on different rows"):
        stangen.Model(text, table.assign(u=table.u.where(table.t == 0)))
    with pytest.warns(StangenWarning, match="1 level of 'g' .* on different rows"):
        stangen.Model(text, table.assign(u=table.u.where(table.train | (table.t == 0))))


@pytest.mark.parametrize("kind", ["mean", "response"])
def test_a_summary_has_no_mean_over_new_levels_with_heavy_tails(kind):
    fit = made_up('k | poisson ~ x + (1 | gr(g, dist="student"))', TABLE, {"df_g": 30.0})
    asked = [(None, {"groups": "new"}), (None, {"at": {"g": 9}}), (TABLE.assign(g=9), {})]
    for data, options in asked:
        assert np.isfinite(fit.predict(data, kind=kind, **options)).all()
        with pytest.raises(StangenError, match="no finite mean over new levels of 'g'"):
            fit.predict(data, kind=kind, summary=True, **options)
    assert len(fit.predict(kind=kind, summary=True)) == 12
    assert len(fit.predict(kind="linear", summary=True, groups="new")) == 12


def test_a_trial_that_one_draw_misses_still_informs_the_others():
    text = """rt | dec(r) ~ mixture(markov(0.9, 0.8), race(wald(v), wald(0.1)),
        race(wald(3), wald(1))); v ~ normal(0, 1); sequence t | g"""
    fit = made_up(text, TABLE.assign(rt=np.exp(TABLE.y), r=TABLE.k % 2), chains=1, draws=2)
    bound, values = fit.compiled.bound, fit.posterior.values

    def believed(*missed):
        scope = TableScope(bound.layout, replace(bound.rows, settled={}), values)
        for name in ("rt", "r"):
            cells = [np.where(np.arange(12) == m, np.nan, bound.rows.columns[name]) for m in missed]
            scope.pin(Column(name), np.concatenate(cells))
        return next(iter(beliefs(scope, bound.layout.spec.outcome("rt")).values()))

    assert_allclose(believed(0, 4), [believed(0, 0)[0], believed(4, 4)[1]])


def test_a_free_run_with_missed_trials_is_followed_unless_the_moves_need_them():
    text = """rt | dec(r) ~ mixture(markov(STAY, 0.8), race(wald(v), wald(v)),
        race(wald(3), wald(1))); v ~ normal(0, 1); sequence t | g"""
    table = TABLE.assign(rt=np.exp(TABLE.y), r=TABLE.k % 2)
    fit = made_up(text.replace("STAY", "0.9"), table, {"v": -1.0}, draws=10)
    assert 0 < fit.means("rt < 1", free=True)["mean"].item() < 1
    fit = made_up(text.replace("STAY", "inv_logit(lag(r, start=0))"), table, {"v": -1.0}, draws=10)
    with pytest.raises(StangenError, match="leaves empty on missed trials"):
        fit.means("rt < 1", free=True)


@pytest.mark.parametrize("term", ["lag", "scale"])
def test_a_saved_fit_with_namesakes_opens(term, tmp_path, monkeypatch):
    text = f"y ~ {term}(x) + z:{term}(`x`); x = `x`^2; sequence t | g"
    with monkeypatch.context() as earlier:
        earlier.setattr("stangen.frontend.resolve.resolver.namesake_errors", lambda *_: iter(()))
        fit = made_up(text, TABLE)
        fit.save(tmp_path / "fit.nc")
        before = fit.predict()
    with pytest.raises(StangenError, match="the column's name"):
        stangen.Model(text, TABLE)
    opened = stangen.load(tmp_path / "fit.nc")
    assert_allclose(opened.predict(), before)
    assert_allclose(opened.evaluate("sigma"), fit.posterior.draws["sigma"])
