"""A default prior allows whatever the data could show, however the formula spells its columns."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees

import stangen
from stangen import Model, StangenError
from stangen.numeric.priors import prior_shift

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")


def years():
    rng = np.random.default_rng(0)
    table = stangen.design(treat=[0, 1], year=range(1990, 2020), g=4)
    table["arm"] = np.where(table.treat, "new", "old")
    table["square"], table["product"] = table.year**2, table.treat * table.year
    table["x"] = rng.normal(size=len(table))
    table["twin"] = table.x + rng.normal(0, 0.001, len(table))
    table["control"] = 1 - table.treat
    return table.assign(y=rng.normal(size=len(table)))


TABLE = years()
BEND, TILT = 0.02 * (TABLE.year - 2005) ** 2, 0.3 * TABLE.treat * (TABLE.year - 2005)


def sizes_of_least_squares(model):
    """Each coefficient that fits best, in scales of its own prior."""
    layout, scope = model.compiled.layout, model.compiled.bound.scope()
    design = np.hstack([scope.design(*key) for key in layout.coefficients if key[0] == "mu[y]"])
    names = [n for key, names in layout.coefficients.items() if key[0] == "mu[y]" for n in names]
    norms = np.linalg.norm(design, axis=0)
    best = dict(zip(names, np.linalg.lstsq(design / norms, model.data.y)[0] / norms, strict=True))
    priors = {name: model.compiled.parameters[name].prior for name in names}
    return [
        (best[name] + prior_shift(prior, best) - prior.arguments[1]) / prior.arguments[2]
        for name, prior in priors.items()
    ]


@pytest.mark.parametrize(
    ("terms", "signal"),
    [
        ("year + square", BEND),
        ("square + year", BEND),
        ("poly(year, 2, raw=TRUE)", BEND),
        ("treat + year + product", TILT),
        ("product + arm + year", TILT),
        ("arm:year", TILT),
        ("0 + arm + year + square + product", TILT + BEND),
        ("x + twin", 3000 * (TABLE.twin - TABLE.x)),
        ("0 + treat + control", 1000 + TABLE.treat),
    ],
)
def test_the_best_fit_is_within_every_prior(terms, signal):
    model = Model(f"y ~ {terms}", TABLE.assign(y=TABLE.y + signal))
    assert np.abs(sizes_of_least_squares(model)).max() < 1
    assert_agrees(model, points=2, tolerance=1e-3)


@pytest.mark.parametrize("terms", ["year + square", "treat + year + product", "x + twin"])
def test_the_priors_expect_data_of_the_outcomes_size(terms):
    model = Model(f"y ~ {terms}", TABLE)
    sizes = [model.simulate(seed=seed).y.abs().mean() for seed in range(15)]
    assert 1 < np.median(sizes) < 20


def test_named_slopes_get_the_same_priors_as_terms():
    table = TABLE.assign(y=TABLE.y + BEND)
    named = Model("y ~ bias + beta*year + gamma*square", table).priors
    assert named["prior"].tolist() == Model("y ~ year + square", table).priors["prior"].tolist()


def test_varying_slopes_are_scaled_by_what_is_left_of_them():
    model = Model("y ~ year + square + (year + square | g); cor_g ~ lkj(1)", TABLE)
    left = TABLE.square - np.polyval(np.polyfit(TABLE.year, TABLE.square, 1), TABLE.year)
    scale = model.compiled.parameters["sd_g__square"].prior.arguments[2]
    assert scale == pytest.approx(2.5 * TABLE.y.std() / left.std(ddof=0), rel=1e-4)


def test_separation_stays_finite():
    table = TABLE.assign(y=1 * (TABLE.year > 2004)).iloc[::6]
    fit = stangen.fit("y ~ year + square", table, chains=1, draws=300, progress=False)
    assert 1 < float(fit.predict(kind="linear").median(["chain", "draw"]).max()) < 200


def test_columns_that_stand_for_an_intercept_with_no_scale_get_no_default():
    priors = Model("y ~ exp(-k*x); log(k) ~ 0 + treat + control", TABLE).priors
    assert priors.set_index("name")["source"][["b_k_treat", "b_k_control"]].eq("missing").all()


@pytest.mark.parametrize("step", ["fit", "simulate"])
def test_no_number_is_suggested_for_a_parameter_with_no_scale(step):
    model = Model("y ~ top*(1 - exp(-year/rate)); params top, rate", TABLE)
    with pytest.raises(StangenError) as caught:
        getattr(model, step)()
    pasted = caught.value.fix.partition("\n")[2]
    assert "top ~" in pasted and not any(map(str.isdigit, pasted))
    with pytest.raises(StangenError, match="MEAN is a blank"):
        Model(f"{model.text}\n{pasted}", pd.DataFrame(TABLE))


def test_a_varying_slope_far_from_its_intercept_is_refused():
    with pytest.raises(StangenError, match=r"(?s)lies near 2004.*center\(year\) in the bar"):
        Model("y ~ year + (year | g)", TABLE)
    assert "cor_g" in {*Model("y ~ year + (center(year) | g)", TABLE).priors["name"]}


def test_the_table_of_priors_is_refused_briefly_and_its_remarks_have_spellings():
    table = pd.DataFrame({"x": [10.0, 11, 12, 13], "y": [1.0, 3, 2, 5]})
    priors = stangen.Model("y ~ x", table).priors
    with pytest.raises(stangen.StangenError, match="keep_priors=True") as caught:
        stangen.Model("y ~ x", table, priors=priors)
    assert "student_t" not in str(caught.value)
    written = {"Intercept": "normal(3, 1)", "sigma": "student_t(3, 0, 2.5, lower=0)"}
    found = stangen.Model("y ~ x", table, priors=written).priors
    assert found["prior"][0] == "normal(3, 1), at the predictors' means"
