"""Rows that no outcome scores, and rows that come back without their index."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose

import stangen
from stangen import StangenError, StangenWarning

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(12, 3)), columns=["x", "y", "z"])
TABLE = TABLE.assign(t=range(12), g=np.arange(12) // 3, train=np.arange(12) < 8, k=range(12), e=2.0)
TABLE = TABLE.assign(u=TABLE.g * 1.0, early=TABLE.y.where(TABLE.train))
UNUSED = ["y | subset(train)", "y | weights(train)", "early"]


@pytest.mark.parametrize("left", UNUSED)
def test_only_rows_that_are_used_have_true_values(left):
    model = stangen.Model(f"{left} ~ me(x, 1) + me(u, 1, gr=g)", TABLE[::-1])
    rows = model.compiled.layout.latent_rows
    assert [sorted(11 - at) for at in rows.values()] == [[*range(8)], [2, 5, 8]]
    held = model.compiled.without(np.arange(12) > 8).layout.latent_rows
    assert all(np.array_equal(held[latent], at) for latent, at in rows.items())
    assert_agrees(stangen.Model(f"{left} ~ me(x, 1)", TABLE), points=2)


@pytest.mark.parametrize("left", UNUSED)
def test_an_unused_row_is_drawn_given_its_measurement(left):
    values = {"meanme_x": 3.0, "sdme_x": 1.0}
    fit = made_up(f"{left} ~ me(x, 1)", TABLE, values, spread=0, draws=1000)
    for data in (None, TABLE):
        true = fit.evaluate("me(x, 1)", data).values
        assert np.array_equal(true[..., :8], fit.posterior.draws["Xme_x"])
        assert_allclose(true[..., 8:].mean((0, 1)), (3 + TABLE.x[8:]) / 2, atol=0.07)
        assert_allclose(true[..., 8:].std((0, 1)), 0.5**0.5, atol=0.05)
    simulated = fit.model.simulate({"meanme_x": 50, "sdme_x": 1}, seed=1).x
    assert simulated.nunique() == 12
    assert (simulated > 40).all()


def test_rows_after_a_subset_are_forecast():
    values = {"b_Intercept": 0.0, "sigma": 1.0, "ar[1]": 0.8}
    fit = made_up("y | subset(train) ~ ar(t)", TABLE, values, spread=0, draws=2000)
    ahead, drawn = np.arange(1, 5), fit.predict(kind="response").values[..., 8:]
    assert_allclose(drawn.mean((0, 1)), TABLE.y[7] * 0.8**ahead, atol=0.1)
    assert_allclose(drawn.std((0, 1)), np.sqrt((1 - 0.64**ahead) / 0.36), rtol=0.05)
    free = fit.predict(kind="response", free=True).values.reshape(-1, 12)
    assert np.corrcoef(free[:, 10], free[:, 11])[0, 1] == pytest.approx(0.8, abs=0.03)
    with pytest.warns(StangenWarning, match="left empty"):
        assert np.isnan(fit.predict()[0, 0]).values.tolist() == [False] * 9 + [True] * 3
    with pytest.warns(StangenWarning, match="crosses 1 gap"):
        fit.predict(TABLE.drop([8, 9]), kind="response")


def test_a_fitted_row_is_known_by_its_cells(tmp_path):
    table = TABLE.assign(x=TABLE.x.where(TABLE.train)).set_axis([*"abcdefghijkl"])
    text = "y ~ mi(x); x | gaussian + mi() ~ z"
    fit = made_up(text, table)
    fit.save(tmp_path / "fit.nc")
    own = fit.evaluate("mi(x)").values
    assert np.array_equal(stangen.load(tmp_path / "fit.nc").evaluate("mi(x)", table), own)
    assert np.array_equal(fit.evaluate("mi(x)", table[::-1].reset_index()), own[..., ::-1])

    table.loc["l", ["y", "z"]] = table.loc["k", ["y", "z"]]
    fit = made_up(text, table)
    own = fit.evaluate("mi(x)").values
    assert np.array_equal(fit.evaluate("mi(x)", table[::-1]), own[..., ::-1])
    with pytest.warns(StangenWarning, match="Several fitted rows"):
        assert np.array_equal(fit.evaluate("mi(x)", table.reset_index()), own)


@pytest.mark.parametrize("family", ["poisson", "negbinomial", "negbinomial(identity)"])
def test_an_exposure_is_0_or_more(family):
    fit = made_up(f"k | {family} + rate(e) ~ 1", TABLE)
    assert (fit.predict({"e": [0, 0]}, kind="response") == 0).all()
    for kind in ("mean", "response"):
        with pytest.raises(StangenError, match="exposure of 'k' is negative"):
            fit.predict({"e": [1, -1]}, kind=kind)


def test_loo_by_level_says_that_it_keeps_the_true_values():
    fit = made_up("y ~ me(u, 1, gr=g)", TABLE)
    assert 'kfold(by="g")' in fit.loo(by="g").notes[-1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mvbind(y, z) ~ alpha + beta*x", r"(?s)z \| gaussian ~ alpha2 \+ beta2\*x.*To share"),
        ("mvbind(y, z) ~ gaussian(mu, sigma=1)", r"z ~ gaussian\(mu2, sigma=1\)"),
        ("mvbind(y, early) | mi() ~ x", r"set_rescor\(FALSE\)"),
        ("y | subset(g) ~ x", r"subset\(g == 2\)"),
        ("y | subset(train + 1) ~ x", "neither true nor false"),
        ("y ~ ar(g)", r"ar\(g, gr=subject\)"),
    ],
)
def test_refusals_offer_a_way(text, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, TABLE)


def test_slopes_advise_what_works():
    fit = made_up("log(y) ~ x + ar(t)", TABLE.assign(y=np.exp(TABLE.y)))
    for free in (False, True):
        with pytest.raises(StangenError, match=r"contrast\(.*free=True\)"):
            fit.slopes("y", of="x", free=free)
    assert len(fit.contrast("y", between="x", levels=[0, 1], free=True)) == 1

    fit = made_up("y ~ mi(early); early | gaussian + mi() ~ z", TABLE, spread=0)
    with pytest.raises(StangenError, match="add free=True"):
        fit.slopes("y", of="z")
    assert fit.slopes("y", of="z", free=True)["mean"].item() == pytest.approx(0.16)
