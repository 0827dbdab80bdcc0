"""horseshoe() and R2D2(): their joint densities, and what they work with."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen.numeric.prior_draws import draw_values
from stangen.numeric.priors import log_priors

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(36, 4)), columns=["y", "u", "v", "w"]).assign(
    f=["a", "b", "c"] * 12, k=np.arange(36) % 2, error=0.5
)
NAMES = ["b_u", "b_f[b]", "b_f[c]"]


def drawn(text, draws=5):
    compiled = stangen.Model(text, TABLE).compiled
    rng = np.random.default_rng(1)
    values = draw_values(compiled.layout, compiled.parameters, {}, draws, rng)
    return values, log_priors(compiled.layout, compiled.parameters, values)


def entries(values, name):
    return np.stack([values[f"{name}[{k}]"] for k in (1, 2, 3)])


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("scale_slab=2", (1, 1, 1, 2, 4)),
        ("3, 0.2, df_global=2, scale_slab=5, df_slab=7", (3, 0.2, 2, 5, 7)),
        ("par_ratio=0.3, scale_slab=2, autoscale=FALSE", (1, 0.05, 1, 2, 4)),
    ],
)
def test_the_horseshoes_density(options, numbers):
    df, scale_global, df_global, scale_slab, df_slab = numbers
    values, found = drawn(f"y ~ u + f; b_* ~ horseshoe({options})")
    tau, local = values["hs_global"], entries(values, "hs_local")
    c2, sigma = scale_slab**2 * values["hs_slab"], 1 if "FALSE" in options else values["sigma"]
    sds = tau * np.sqrt(c2 * local**2 / (c2 + tau**2 * local**2))
    expected = stats.norm.logpdf([values[name] for name in NAMES], 0, sds).sum(axis=0)
    expected += stats.t.logpdf(local, df).sum(axis=0)
    expected += stats.t.logpdf(tau, df_global, 0, scale_global * sigma)
    expected += stats.invgamma.logpdf(values["hs_slab"], df_slab / 2, scale=df_slab / 2)
    total = sum(x for name, x in found.items() if name not in ("sigma", "b_Intercept"))
    assert np.ptp(total - expected) < 1e-9


@pytest.mark.parametrize(
    ("options", "shapes", "concentrations"),
    [("", (1, 1), [0.5] * 3), ("0.2, 10, cons_D2=c(1, 2, 3)", (2, 8), [1, 2, 3])],
)
def test_the_density_of_r2d2(options, shapes, concentrations):
    values, found = drawn(f"y ~ u + f; b_* ~ R2D2({options})")
    r2, phi = values["R2D2_R2"], entries(values, "R2D2_phi")
    sds = np.sqrt(phi * values["sigma"] ** 2 * r2 / (1 - r2))
    expected = stats.norm.logpdf([values[name] for name in NAMES], 0, sds).sum(axis=0)
    expected += stats.beta.logpdf(r2, *shapes) + stats.dirichlet.logpdf(phi, concentrations)
    total = sum(x for name, x in found.items() if name not in ("sigma", "b_Intercept"))
    assert np.ptp(total - expected) < 1e-9


def test_prior_draws_explain_the_variance_that_r2_says():
    values, _ = drawn("y ~ u + f; b_* ~ R2D2()", draws=4000)
    variance = values["sigma"] ** 2 * values["R2D2_R2"] / (1 - values["R2D2_R2"])
    shares = sum(values[name] ** 2 for name in NAMES) / variance
    assert_allclose(shares.mean(), 1, atol=4 * shares.std() / np.sqrt(4000))


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ("y ~ u", ("sigma",)),
        ("y ~ u; log(sigma) ~ normal(0, 1)", ("log_sigma",)),
        ("y | se(error, sigma=true) ~ u", ("sigma",)),
        ("y ~ eta; eta ~ u", ("sigma",)),
        ("y | se(error) ~ u", ()),
        ("y ~ u; sigma ~ v", ()),
        ("k ~ u", ()),
    ],
)
def test_autoscale_needs_one_sigma(text, used):
    parameters = stangen.Model(f"{text}; b_* ~ horseshoe()", TABLE).compiled.parameters
    assert parameters["hs_global"].hyperparameters == used


@pytest.mark.parametrize(
    "options", [{}, {"parameterization": "centered"}, {"optimize": False}], ids=str
)
@pytest.mark.parametrize(
    "text",
    [
        "y ~ u + f + (1 | k); b_* ~ horseshoe(par_ratio=0.5)",
        "y ~ u + v + w + f; sigma = 2; b_u, b_f ~ R2D2(); b_v ~ R2D2(); b_w ~ horseshoe()",
    ],
)
def test_stan_has_the_evaluators_density(text, options):
    assert_agrees(stangen.Model(text, TABLE, **options))


@pytest.mark.parametrize(
    ("prior", "shown"), [("horseshoe()", ["hs_global", "hs_slab"]), ("R2D2()", ["R2D2_R2"])]
)
def test_local_scales_are_saved_and_not_summarized(prior, shown, tmp_path):
    made_up(f"y ~ u + f; b_* ~ {prior}", TABLE).save(tmp_path / "fit.nc")
    fit = stangen.load(tmp_path / "fit.nc")
    assert list(fit.summary().index) == ["b_Intercept", *NAMES, "sigma", *shown]
    assert len(fit.summary(groups=True)) == len(fit.summary()) + 3
    assert shown[0] in str(fit.model)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ u; b_Intercept ~ horseshoe()", "never shrunk"),
        ("y ~ u; sigma ~ R2D2()", "'sigma' is not one"),
        ("y ~ u; v | gaussian ~ u; b_* ~ horseshoe()", "do not have the same one"),
        ("y ~ u; b_* ~ horseshoe(main=TRUE)", "main"),
        ("y ~ u; b_* ~ horseshoe(df=0)", "positive"),
        ("y ~ u; b_* ~ horseshoe(df=nu)", "finite number"),
        ("y ~ u; b_* ~ horseshoe(par_ratio=1, scale_global=1)", "Give one of them"),
        ("y ~ u; b_* ~ R2D2(mean_R2=1)", "between 0 and 1"),
        ("y ~ u + f; b_* ~ R2D2(cons_D2=c(1, 2))", "3 coefficients, not 2"),
        ("y ~ u; b_* ~ horseshoe(); hs_slab ~ constant(1)", "set by its options"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)


def test_without_data_only_counts_are_lacking():
    assert "hs_local[2]" in stangen.Model("y ~ u + v; b_* ~ horseshoe()").stan_code
    for text in ("y ~ factor(f); b_* ~ R2D2()", "y ~ u; b_* ~ horseshoe(par_ratio=1)"):
        with pytest.raises(stangen.StangenError, match="needs data"):
            stangen.Model(text)


@pytest.mark.parametrize(
    ("parameterization", "words"),
    [("auto", "square(hs_global * hs_local)"), ("noncentered", "hs_local[2:3]")],
)
def test_the_sds_of_a_run_of_coefficients_are_one_vector(parameterization, words):
    model = stangen.Model("y ~ u + f; b_* ~ horseshoe()", TABLE, parameterization=parameterization)
    assert words in model.stan_code
    assert_agrees(model)


STANDARD = TABLE.assign(**{c: stats.zscore(TABLE[c]) for c in "yuvw"})


def slab_scale(model):
    shape, scale = model.compiled.parameters["hs_slab"].prior.numbers
    return model.compiled.spec.scales.slabs[0].scale * np.sqrt(scale / shape)


@pytest.mark.parametrize(
    ("text", "y", "u", "expected"),
    [
        ("y ~ u + v + w; b_* ~ horseshoe()", 1, 1, 2),
        ("y ~ u + f; b_* ~ horseshoe(df_slab=7)", 1000, 1, 2000),
        ("y ~ u + v; b_* ~ horseshoe()", 0.001, 0.1, 0.02),
        ("k ~ u + v; b_* ~ horseshoe()", 1000, 1, 2),
        ("y ~ u + v; b_* ~ horseshoe(scale_slab=3)", 1000, 0.1, 3),
    ],
)
def test_an_unwritten_slab_follows_the_units(text, y, u, expected):
    model = stangen.Model(text, STANDARD.assign(y=STANDARD.y * y, u=STANDARD.u * u))
    assert_allclose(slab_scale(model), expected, rtol=0.02)  # either divisor of an sd


def test_the_slab_is_replayed(tmp_path):
    fit = made_up("y ~ u + v; b_* ~ horseshoe()", STANDARD.assign(y=STANDARD.y * 1000))
    fit.save(tmp_path / "fit.nc")
    for model in (
        stangen.load(tmp_path / "fit.nc").model,
        fit.model.with_data(TABLE, keep_priors=True),
    ):
        assert slab_scale(model) == slab_scale(fit.model) > 1900
    assert_agrees(fit.model)


@pytest.mark.parametrize(("slab", "effect", "count"), [(2, 1000, 1), (2, 0, 0), (2000, 1000, 0)])
def test_chains_held_at_zero_by_their_slab_are_reported(slab, effect, count):
    y = 300 * STANDARD.y + effect * (STANDARD.u + STANDARD.v + STANDARD.w)
    prior, values = f"horseshoe(scale_slab={slab})", {"b_Intercept": -8.0, "sigma": y.std()}
    fit = made_up(f"y ~ u + v + w; b_* ~ {prior}", STANDARD.assign(y=y, u=STANDARD.u + 20), values)
    found = [text for text in fit.diagnostics.conflicts if "Raise scale_slab" in text]
    assert len(found) == count
    assert all(f"The prior {prior} " in text for text in fit.diagnostics.conflicts)


def test_a_conflict_shows_the_prior_as_written():
    table = STANDARD.assign(y=STANDARD.y + 1e5 * STANDARD.u)
    fit = made_up("y ~ u; b_* ~ horseshoe(scale_slab=2)", table, {"b_u": 1e5 - 2, "sigma": 1})
    (message,) = fit.diagnostics.conflicts
    assert message.startswith("The prior horseshoe(scale_slab=2) of b_u")
    assert "Check scale_slab" in message


@pytest.mark.parametrize("terms", ["me(x, error)", "mi(x); x | gaussian + mi() ~ 1"])
def test_true_values_are_centered_at_their_recorded_mean(terms):
    x = (TABLE.v + 5).mask((TABLE.index < 4) & ("mi" in terms))
    target = "Intercept_y" if "mi" in terms else "Intercept"
    model = stangen.Model(f"y ~ u + {terms}; {target} ~ normal(20, 1)", TABLE.assign(x=x))
    prior = model.compiled.parameters["b_y_Intercept" if "mi" in terms else "b_Intercept"].prior
    assert_allclose([weight for _, weight in prior.shift], [TABLE.u.mean(), x.mean()])
    assert_agrees(model)
