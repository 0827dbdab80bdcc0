"""The diffusion model's sv, sz and st in a model's text, and its recovery with a deadline."""

import numpy as np
import pytest
from agreement import assert_agrees, assert_engines_agree
from models.recovery import assert_recovers_population, quick_fit
from models.test_deadlines import VALUES, complete, with_deadline
from numpy.testing import assert_allclose
from scipy import integrate, stats

import stangen
from stangen import StangenError
from stangen.analysis.simulation.inputs import prior_values
from stangen.numeric.joint_bounds import log_share_within

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RANGED = "rt | wiener(sz=width) + dec(response) ~ x; params width"


def test_only_a_keyword_gives_variability():
    plain = stangen.Model("rt | wiener + dec(response) ~ x", complete()).log_likelihood(VALUES)
    text = "rt | dec(response) ~ wiener(sv{}); sv = 0.7 + st*x; st ~ normal(0, 1)"
    values = {"st": 0.4, "bs": 1.6, "ndt": 0.25, "bias": 0.45}
    assert_allclose(stangen.Model(text.format(""), complete()).log_likelihood(values), plain)
    outright = stangen.Model(text.format(", sv=1, st=0.1"), complete()).log_likelihood(values)
    by_formula = stangen.Model("rt | wiener(st=0.1, sv=1) + dec(response) ~ x", complete())
    assert_allclose(by_formula.log_likelihood(VALUES), outright)
    assert np.abs(outright - plain).max() > 0.1


def test_default_priors_follow_the_unit_of_time():
    text = "rt | wiener(sv=s, sz=z, st=t) + dec(response) ~ x; params s, z, t"
    seconds, milliseconds = (
        stangen.Model(text, complete().assign(rt=unit * complete().rt)).compiled.parameters
        for unit in (1, 1000)
    )
    ratios = [
        milliseconds[name].prior.numbers[-1] / seconds[name].prior.numbers[-1] for name in "szt"
    ]
    assert_allclose(ratios, [1000**-0.5, 1, 1000], rtol=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        RANGED,
        pytest.param(
            "rt | dec(response) ~ wiener(1, bias=w, sz=width); w ~ beta(1, 1); params width",
            marks=pytest.mark.validate,
        ),
    ],
    ids=["width first", "middle first"],
)
def test_the_starts_range_stays_within_the_boundaries(text):
    model, rng = stangen.Model(text, complete()), np.random.default_rng(0)
    built, middle = assert_agrees(model, points=2), "w" if "bias=w" in text else "bias"
    anywhere = [built.values(rng.normal(0, 4, built.point(0).size)) for _ in range(20)]
    for values in [*anywhere, prior_values(model.compiled, None, 500, rng)]:
        assert (abs(values[middle] - 0.5) + values["width"] / 2 < 0.5).all()
    share = integrate.quad(lambda width: stats.beta.pdf(width, 1, 3) * (1 - width), 0, 1)[0]
    found, _ = log_share_within(model.compiled.layout, model.compiled.parameters, rng)
    assert abs(found - np.log(share)) < 0.01


def test_a_fixed_start_bounds_its_range():
    model = stangen.Model(f"{RANGED}; bias = 0.8", complete())
    assert model.compiled.parameters["width"].upper == pytest.approx(0.4)
    with pytest.raises(StangenError, match=r"sz can be 0\.4 at most"):
        stangen.Model("rt | dec(response) ~ wiener(bias=0.8, sz=0.5)", complete())
    with pytest.raises(StangenError, match="must stay within 0 and 1"):
        stangen.Model(RANGED, complete()).simulate({"bias": 0.8, "width": 0.5})


@pytest.mark.validate
@pytest.mark.parametrize(
    ("family", "rest", "values", "deadline"),
    [
        ("wiener", "", {}, 1.0),
        ("wiener(sv=s)", "; params s", {"b_Intercept": 2.0, "b_x": 1.0, "s": 1.5}, 1.1),
    ],
    ids=["deadline", "sv and deadline"],
)
def test_recovery_with_a_deadline(family, rest, values, deadline):
    design, truth = stangen.design(x=[-0.5, 0.5], trial=1000), VALUES | values
    table = stangen.Model(f"rt | {family} + dec(response) ~ x{rest}", design).simulate(
        truth, seed=1
    )
    text = f"rt | {family} + dec(response) + cens(missed) ~ x{rest}"
    assert_recovers_population(quick_fit(text, with_deadline(table, deadline)), truth)
    dropped = quick_fit(f"rt | {family} + dec(response) ~ x{rest}", table[table.rt <= deadline])
    with pytest.raises(AssertionError):
        assert_recovers_population(dropped, truth)


@pytest.mark.validate
@pytest.mark.cmdstan
def test_both_engines_agree_on_every_function_of_a_passage():
    text = """rt | wiener(sv=s, sz=z, st=t) + dec(response) + cens(missed) + trunc(lb=0.3) ~ x
    again | wiener(sv=s) + dec(side) + trunc(lb=0.3, ub=9) ~ x; params s, z, t"""
    table = with_deadline(complete()).assign(again=complete().rt, side=complete().response)
    compiled = stangen.Model(text, table).compiled
    assert_engines_agree(compiled)
