"""Questions about levels that were not fitted, and about the columns of `gr` and `mm`."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose

import stangen
from stangen import StangenError

NAMES = np.array(["Ann", "Bob", "Cy", "Di", "Eve", "Flo"])
A = np.eye(6)
A[4, 5] = A[5, 4] = 0.5


def table(labels=NAMES):
    """The fourth label is only in b, and the last two are in neither column."""
    rng, row = np.random.default_rng(0), np.arange(24)
    columns = {"a": labels[row % 3], "b": labels[row % 4], "f": np.where(row % 4 < 2, "u", "v")}
    return pd.DataFrame(columns | {name: rng.uniform(1, 2, 24) for name in ("x", "y", "w")})


def unit_fit(bar, data, **options):
    sd = {"sd_b__Intercept": 1.0}
    return made_up(f"y ~ x + {bar}", data, sd, spread=0, draws=2000, **options)


@pytest.mark.parametrize("labels", [NAMES, np.arange(6)])
def test_related_unseen_levels_are_drawn_together(labels):
    tables = {"A": pd.DataFrame(A, list(labels), list(labels))}
    fit = unit_fit("(1 | gr(b, cov=A))", table(labels), tables=tables)
    found = fit.contrast("y", between="b", levels=labels[4:])
    assert found["sd"].item() == pytest.approx(np.sqrt(2 - 2 * 0.5), rel=0.05)


def test_an_unseen_label_is_one_effect_in_every_condition():
    fit = unit_fit("(1 | b)", table(np.arange(6)))
    found = fit.contrast("y", between="b", levels=[7, 8])
    assert found["sd"].item() == pytest.approx(np.sqrt(2), rel=0.05)
    draws = fit.predict({"x": [0]}, at={"b": [7, 8]}).to_numpy()
    assert np.diff(draws).std() == pytest.approx(np.sqrt(2), rel=0.05)
    shared = made_up("y ~ 0 + (1 | mm(a, b))", table(np.arange(6)))
    draws = shared.predict({"b": [7, 8]}, at={"a": [8, 7]}).to_numpy()
    assert_allclose(draws[..., 0, 0], draws[..., 1, 1])
    assert_allclose(2 * draws[..., 0, 0], draws[..., 1, 0] + draws[..., 0, 1])
    assert not np.allclose(draws[..., 1, 0], draws[..., 0, 1])


def test_a_label_with_no_outcome_can_be_set_and_a_misspelling_cannot():
    data = table()
    fit = unit_fit("(1 | b)", data.assign(y=data.y.where(data.b < "C")))
    found = fit.contrast("y", between="b", levels=["Cy", "Di"])
    assert found["sd"].item() == pytest.approx(np.sqrt(2), rel=0.05)
    with pytest.raises(StangenError, match="cannot be 'Dy'"):
        fit.means("y", between="b", levels=["Dy"])


@pytest.mark.parametrize(
    ("a", "b"), [("Ann", "ann"), ("Ann", "Ann."), ("1", "1.0"), ("08", "8"), ("08", 8)]
)
def test_members_are_spelled_alike(a, b):
    with pytest.raises(StangenError, match="only in how it is written"):
        stangen.Model("y ~ (1 | mm(a, b))", table().assign(a=a, b=b))


def test_members_share_padded_codes(tmp_path):
    codes = table(np.array(["08", "09", "10"] * 2))
    codes.assign(b=np.arange(24) % 3 + 10).to_csv(tmp_path / "codes.csv", index=False)
    fit = made_up("y ~ 0 + (1 | mm(a, b))", tmp_path / "codes.csv")
    effects = fit.posterior.draws["r_mmab"][..., 0]
    assert effects.shape[2] == 5
    fit.save(tmp_path / "fit.nc")
    for each in (fit, stangen.load(tmp_path / "fit.nc")):
        assert_allclose(each.predict({"a": [12], "b": [8]})[..., 0], effects[..., [0, 4]].mean(-1))


def test_a_member_may_have_a_level_that_was_fitted_in_another():
    fit = made_up("y ~ 0 + (1 | mm(a, b))", table())
    effects = fit.posterior.draws["r_mmab"][..., 0]
    assert_allclose(fit.predict({"a": ["di"], "b": ["Di"]})[..., 0], effects[..., 3])
    found = fit.means("y", between="a", at={"b": "Di"})
    assert_allclose(found["mean"], (effects + effects[..., 3:]).mean(axis=(0, 1)) / 2)


@pytest.mark.parametrize("bar", ["mm(a, b, weights=cbind(w, 2 - w))", "gr(b, by=f)"])
def test_no_effects_need_no_weights_or_strata(bar):
    fit = made_up(f"y ~ 0 + x + (1 | {bar})", table())
    slope = fit.posterior.draws["b_x"]
    for rows in ({"x": [2]}, {"x": [2], "w": [np.nan], "f": ["other"]}):
        assert_allclose(fit.predict(rows, groups="none")[..., 0], 2 * slope)
        for over in ("rows", "cells"):
            found = fit.means("y", data=rows, groups="none", over=over)
            assert_allclose(found["mean"], 2 * slope.mean())


@pytest.mark.parametrize(
    "left", ["y | lognormal", "y | gamma", "log(y)", 'y | gaussian(link="log")']
)
def test_heavy_tails_under_a_log_have_no_mean(left):
    fit = made_up(f'{left} ~ x + (1 | gr(b, dist="student"))', table(np.arange(6)), {"df_b": 4.0})
    for options in ({"groups": "new"}, {"at": {"b": 9}}):
        with pytest.raises(StangenError, match="no finite mean over new levels of 'b'"):
            fit.means("y", **options)
    assert np.isfinite(fit.means("y")["mean"]).all()
    assert 0 < fit.means("y > 1", groups="new")["mean"].item() < 1


def test_heavy_tails_have_a_mean_on_their_own_scale():
    fit = made_up('log(y) ~ 1 + (1 | gr(b, dist="student"))', table(), {"df_b": 4.0}, draws=1000)
    assert fit.means("log(y)", groups="new")["mean"].item() == pytest.approx(0.4, abs=0.03)


def test_shared_levels_cannot_be_left_out():
    with pytest.raises(StangenError, match="several levels of 'mmab'"):
        made_up("y ~ (1 | mm(a, b))", table()).loo(by="mmab")
