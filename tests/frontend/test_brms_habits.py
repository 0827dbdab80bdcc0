"""Centered intercepts, reference levels, designs that priors identify, and sds with no units."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG, ROW = np.random.default_rng(0), np.arange(36)
TABLE = pd.DataFrame(RNG.normal(2, 1, size=(36, 3)), columns=["y", "z", "x"]).assign(
    f=["a", "b", "c"] * 12, dose=ROW % 4 * 2, rating=ROW // 12 + 1, flag=ROW % 5 == 0
)
TABLE = TABLE.assign(twice=2 * TABLE.x, h=np.where((ROW < 18) & (TABLE.f != "c"), "q", "p"))
TABLE.loc[0, "y"] = np.nan
ALL, FITTED = TABLE.x.mean(), TABLE.x[1:].mean()


@pytest.mark.parametrize(
    ("text", "name", "shift"),
    [
        (
            "y ~ x + f; Intercept",
            "b_Intercept",
            {"b_x": FITTED, "b_f[b]": 12 / 35, "b_f[c]": 12 / 35},
        ),
        ("y ~ x + mo(rating); Intercept", "b_Intercept", {"b_x": FITTED}),
        ("y ~ 1; Intercept", "b_Intercept", {}),
        ("y ~ x; z | gaussian ~ x; Intercept_z", "b_z_Intercept", {"b_z_x": ALL}),
        ("z ~ 1; sigma ~ x; Intercept_sigma", "log_sigma", {"b_sigma_x": ALL}),
        ("rating | cumulative ~ x; Intercept", "cutpoint[2]", {"b_x": -ALL}),
        ("rating | acat ~ x + cs(z); Intercept", "cutpoint[1]", {"b_x": -ALL}),
        ("y ~ Intercept + beta*x; Intercept", "Intercept", {}),
    ],
)
def test_a_prior_at_the_predictors_means(text, name, shift):
    model = stangen.Model(f"{text} ~ normal(1, 0.5)", TABLE)
    prior = model.compiled.parameters[name].prior
    assert prior.numbers == (1, 0.5)
    assert dict(prior.shift) == pytest.approx(shift)
    assert_agrees(model)


@pytest.mark.parametrize(
    ("term", "names"),
    [
        ('C(f, ref="b")', ["b_f[a]", "b_f[c]"]),
        ('relevel(f, ref="c")', ["b_f[a]", "b_f[b]"]),
        ('relevel(factor(dose), "4")', ["b_dose[0]", "b_dose[2]", "b_dose[6]"]),
        ('relevel(flag, "TRUE")', ["b_flag[False]"]),
    ],
)
def test_a_reference_level(term, names, tmp_path):
    made_up(f"z ~ {term}", TABLE).save(tmp_path / "fit.nc")
    fit = stangen.load(tmp_path / "fit.nc")
    assert list(fit.summary().index) == ["b_Intercept", *names, "sigma"]
    column, draws = names[0][2:].partition("[")[0], fit.posterior.draws
    effects = [np.mean(draws.get(f"b_{column}[{level}]", 0)) for level in TABLE[column]]
    found = fit.predict(TABLE, kind="mean").mean(("chain", "draw"))
    assert_allclose(found, draws["b_Intercept"].mean() + np.array(effects))
    assert_agrees(stangen.Model(f"z ~ x*{term}", TABLE, optimize=False))


@pytest.mark.parametrize(
    ("text", "priors"),
    [
        ("z ~ x + twice", "b_x, b_twice"),
        ("z ~ f*h", '"b_f[c]:h[q]"'),
        ("z ~ f:flag", "b_*"),
        ("rating | cumulative + thres(gr=f) ~ x + f", "b_f"),
    ],
)
def test_written_priors_identify_a_design(text, priors):
    for line in ("", f"{priors} ~ flat()"):
        with pytest.raises(stangen.StangenError, match=r"let a prior decide|group.s cutpoints"):
            stangen.Model(f"{text}\n{line}", TABLE)
    assert_agrees(stangen.Model(f"{text}; {priors} ~ normal(0, 1)", TABLE))


def test_a_fixed_coefficient_identifies_its_twin():
    assert_agrees(stangen.Model("z ~ x + twice; b_twice ~ constant(0)", TABLE))


def test_an_sd_with_no_units_takes_those_of_its_means_prior():
    text = "z ~ top*(1 - exp(-x/tau)); top ~ 1 + (1 | f); top ~ normal(50, 10); tau ~ gamma(2, 2)"
    assert stangen.Model(text, TABLE).default_priors["sd_f__top"].numbers == (3, 0, 10)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x; Intercept, b_Intercept ~ normal(0, 1)", "at their means"),
        ("rating | cumulative ~ x; Intercept, cutpoint ~ normal(0, 1)", "two priors"),
        ("y ~ x; z | gaussian ~ x; Intercept ~ normal(0, 1)", "Intercept_y or Intercept_z"),
        ("y ~ 0 + Intercept + x; Intercept ~ normal(0, 1)", "Put the prior on b_Intercept"),
        ("rating | cumulative + thres(gr=f) ~ x; Intercept ~ normal(0, 1)", "does not center"),
        ("y ~ 0 + x; Intercept ~ normal(0, 1)", "matches nothing"),
        ("y ~ x; Intercept ~ gamma(2, 1)", "cannot bound"),
        ('y ~ relevel(f, "d")', "no level 'd'"),
        ("y ~ relevel(factor(dose), 2)", "in quotes"),
        ("y ~ relevel(f)", "needs a reference"),
        ('y ~ C(f, sum, ref="b")', "no reference level"),
        ("y ~ x + twice; b_twice ~ normal(0, 1)", "b_x ~ normal"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)


def test_calibration_refuses_a_prior_at_the_mean_of_what_it_simulates():
    text = "z ~ x + lag(z); sequence trial; Intercept ~ normal(0, 1)"
    model = stangen.Model(text, TABLE.assign(trial=ROW))
    with pytest.raises(stangen.StangenError, match=r"at the mean of lag\(z\)"):
        stangen.calibrate(model, replications=1)
