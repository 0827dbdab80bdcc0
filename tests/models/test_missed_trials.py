"""What is drawn, averaged and said where trials miss their deadline or never finish."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG, SIZE = np.random.default_rng(0), 200
LATE = RNG.random(SIZE) < 0.3
TABLE = stangen.design(s=20, t=10).assign(
    m=LATE.astype(int),
    rt=np.where(LATE, 1.5, RNG.uniform(0.4, 1.4, SIZE)),
    r=np.where(LATE, np.nan, RNG.integers(0, 2, SIZE)),
    conf=RNG.normal(size=SIZE),
    stim=RNG.integers(0, 2, SIZE),
)
TIME = "rt | cens(m) ~ lognormal(mu, sigma=1); mu ~ normal(0, 1)"
SHARE_LATE = stats.norm.sf(np.log(1.5), 1)
WIENER = "rt | wiener + dec(r) + cens(m) ~ 1"
VALUES = {"b_Intercept": 0.2, "bs": 2.2, "ndt": 0.2, "bias": 0.5}
NEVER = """rt | dec(r) + cens(m) ~ race(wald(v, threshold=1), wald(-0.2, threshold=1.5), ndt=0.2)
v ~ normal(0, 1)"""


def exact(text, values, table=TABLE, draws=40):
    return made_up(text, table, values, chains=1, draws=draws, spread=0)


@pytest.mark.parametrize("line", ["ok = r == stim", "state ok = 0 -> stim; sequence t | s"])
def test_a_decision_is_a_column(line):
    with pytest.raises(StangenError, match=r"(?s)both a decision and a definition.*accuracy"):
        stangen.Model(f"rt | wiener + dec(ok) ~ 1; {line}", TABLE)


def test_a_saved_fit_with_a_defined_decision_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("stangen.frontend.resolve.resolver.defined_decisions", lambda *_: [])
        fit = exact("rt | wiener + dec(ok) ~ 1; ok = r == stim", VALUES)
        fit.save(tmp_path / "old.nc")
    assert_allclose(stangen.load(tmp_path / "old.nc").log_likelihood(), fit.log_likelihood())


@pytest.mark.parametrize(("past", "line"), [("lag(m, start=0)", ""), ("z", "state z = 0 -> m")])
def test_a_free_run_follows_its_own_misses(past, line):
    text = f"rt | cens(m) ~ lognormal(mu + 20*{past}, sigma=1); params mu; sequence t | s; {line}"
    fit = exact(text + "; mu ~ normal(0, 1)", {"mu": 1})
    is_late = fit.predict(kind="response", free=True).to_numpy().reshape(-1, 10) > 1.5
    assert (is_late[:, 1:] >= is_late[:, :-1]).all()
    share = np.mean(1 - (1 - SHARE_LATE) ** np.arange(1, 11))
    assert_allclose(is_late.mean(), share, atol=0.01)
    assert_allclose(fit.check("m", free=True).table["median"], share, atol=0.015)
    assert_allclose(fit.means("rt > 1.5", free=True)["mean"], share, atol=0.01)
    with pytest.raises(StangenError, match="cannot be held"):
        fit.predict(kind="response", free=True, fixed="m")


def test_a_later_outcome_sees_the_drawn_mark_on_its_own_row():
    fit = exact(f"conf ~ gaussian(k*m, sigma=0.01); k ~ normal(0, 1); {TIME}", {"mu": 1, "k": 1})
    for drawn in (
        fit.predict(kind="response"),
        fit.predict(kind="response", free=True),
        fit.model.simulate({"mu": 1, "k": 1}),
    ):
        assert_allclose(drawn["conf"], drawn["rt"] >= 1.5, atol=0.06)
    assert "given the recorded m" in fit.means("conf").attrs["scale"]
    with pytest.raises(StangenError, match=r"is_censored = rt >= 1\.5"):
        fit.means("conf", free=True)


def test_a_mean_is_of_something_that_the_model_knows():
    fit = exact(TIME, {"mu": 1})
    with pytest.raises(StangenError, match=r'"rt > 1\.5"'):
        fit.means("m")
    assert_allclose(fit.means("rt > 1.5")["mean"], SHARE_LATE)
    with pytest.raises(StangenError, match="no parameter and no outcome"):
        fit.means("2*stim")


def test_a_quantile_of_a_decision_past_every_deadline_is_blank():
    table = TABLE.assign(rt=TABLE.rt + 0.1 * LATE * TABLE.stim)
    observed = exact(WIENER, VALUES, table).check().table.observed["rt"]
    assert list(observed.index[observed.isna()]) == ["90% quantile, r 0", "90% quantile, r 1"]


def test_what_follows_a_decision_is_of_the_draws_that_have_one():
    text = f"{WIENER}; conf ~ gaussian(k + r, sigma=0.1); k ~ normal(0, 1)"
    fit, asked = (
        exact(text, {"bs_rt": 2.2, "k": 2}),
        {"outcome": "conf", "kind": "response", "seed": 1},
    )
    draws, summary = fit.predict(**asked)[0], fit.predict(**asked, summary=True)
    assert_allclose(summary.conf_mean, np.nanmean(draws, axis=0))
    assert_allclose(summary.conf_upper, np.nanquantile(draws, 0.975, axis=0))
    assert_allclose(summary.conf_missed, np.isnan(draws).mean(axis=0))
    caption = fit.means("conf", free=True).attrs["scale"]
    assert "given that the trial is not missed" in caption
    assert "before censoring" not in caption


def test_a_mean_says_what_it_makes_of_a_race_that_nobody_wins():
    fit = exact(NEVER, {"v": -0.5}, draws=4)
    assert "infinitely slow" in fit.means("rt < 1").attrs["scale"]
    assert "given that there is a response" in fit.means("r").attrs["scale"]
    finishes = 1 - (1 - np.exp(-1)) * (1 - np.exp(-0.6))
    given = fit.means("rt < 1")["mean"].item() / finishes
    assert_allclose(fit.means("(rt < 1) + 0.001*r")["mean"], given, atol=0.015)


@pytest.mark.parametrize(
    ("text", "table", "words"),
    [
        (f"{WIENER}; sv ~ 1", TABLE, r"wiener\(sv=sv\)"),
        (f"{WIENER}; log(st) ~ normal(0, 1)", TABLE, r"wiener\(st=st\)"),
        (f"{WIENER}; sz = 0.1", TABLE, r"wiener\(sz=sz\)"),
        (f"{WIENER}; params sv", TABLE, r"wiener\(sv=sv\)"),
        ("rt | wiener + dec(r) ~ r", TABLE, "rt -> r, which is drawn with it"),
        (WIENER, TABLE.assign(m=TABLE.m.where(LATE)), r"fillna\(0\)"),
        ("rt | lognormal + cens(m) + trunc(ub=1.5) ~ 1", TABLE, "at its truncation bound"),
        ("rt | lognormal + cens(-m) + trunc(lb=1.5) ~ 1", TABLE[LATE], "at its truncation bound"),
    ],
)
def test_mistakes(text, table, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, table)


def test_a_shift_needs_a_time_or_a_prior():
    with pytest.raises(StangenError, match="'ndt' comes from the fastest time"):
        stangen.fit("rt | shifted_lognormal + cens(m) ~ 1", TABLE[LATE], chains=1, progress=False)


def test_a_race_without_data_says_how_its_decision_is_coded():
    code = stangen.compile("rt | dec(r) ~ race(wald(v1), wald(v2)); v1, v2 ~ 1")
    assert "vector[N] r;     // one of 1 or 2" in code


def test_a_family_that_reaches_no_row_is_noted():
    text = "rt ~ mixture(w, lognormal(mu), uniform(lower=0, upper=5)); params w, mu"
    assert not stangen.Model(text, TABLE).notes
    with pytest.warns(stangen.StangenWarning, match="Family 2 .* density of 0 on every row"):
        stangen.Model(text, pd.DataFrame({"rt": 1000 * TABLE.rt}))
