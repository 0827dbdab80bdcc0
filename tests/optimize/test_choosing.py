"""`auto` finds out where the pilot's approximation is wrong, and only there acts on it."""

import functools

import numpy as np
import pytest
from agreement import Built, assert_agrees
from models.cases import BY_NAME
from sample_tables import mixed

import stangen
from benchmarks.hard_models import PANEL
from stangen.optimize.forms.strain import strain
from stangen.optimize.forms.trial_draws import trial_draws
from stangen.optimize.records import Form

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")


@functools.cache
def hard(name, form="auto"):
    own = PANEL[name]
    return stangen.Model(own.text, own.table(3), tables=dict(own.matrices), parameterization=form)


def chosen(model):
    choice = model.compiled.planner.choice
    kinds = [form.kind for form in choice.forms.values()]
    return kinds, choice.geometry is not None, choice.target_accept


@pytest.mark.parametrize(
    ("name", "kinds", "is_whitened", "accept"),
    [
        ("saturation", ["noncentered"], False, None),
        ("power_law", [], False, None),
        ("related_slope", ["noncentered"], True, 0.9),
        ("michaelis_menten", [], True, 0.95),
        ("phylogeny_without_noise", ["noiseless"], True, 0.95),
        ("mostly_one_row_a_group", ["noiseless"], True, 0.95),
        ("separation", [], True, 0.85),
        ("dose_response", ["centered"], False, None),
        ("eight_schools", ["adaptive"], True, None),
        ("two_groups", ["joint"], True, None),
        ("ceiling", ["adaptive"], True, None),
    ],
)
def test_the_choice_is_printed_and_keeps_the_density(name, kinds, is_whitened, accept):
    model = hard(name)
    assert chosen(model) == (kinds, is_whitened, accept)
    has_plain_bar = bool({"centered", "noncentered"} & set(kinds))
    assert ("for the adaptive form to be faster" in str(model)) == has_plain_bar
    assert ("coefficients are sampled as written" in str(model)) != is_whitened
    assert ("target_accept is" in str(model)) == bool(accept)
    assert_agrees(model, points=2, scatter=0.01)


def test_the_same_curve_keeps_its_adapted_form_once_its_plateau_is_seen():
    table = PANEL["saturation"].table(3)
    noise = np.random.default_rng(0).normal(0, 0.05, len(table))
    table = table.assign(x=40 * table.x, y=3 * (1 - np.exp(-20 * table.x)) + noise)
    assert chosen(stangen.Model(PANEL["saturation"].text, table))[1]


@pytest.mark.parametrize(
    ("name", "kind", "is_whitened"),
    [("dose_response", "centered", False), ("related_slope", "noncentered", True)],
)
def test_a_mild_strain_is_enough_beside_a_bend_or_a_cheaper_bar(name, kind, is_whitened):
    own = PANEL[name]
    model = stangen.Model(own.text, own.table(201), tables=dict(own.matrices))
    assert chosen(model)[:2] == ([kind], is_whitened)


def test_to_fall_back_is_to_sample_exactly_as_the_plain_form_does():
    fits = [
        hard("power_law", form).fit(chains=1, draws=20, progress=False)
        for form in ("auto", "noncentered")
    ]
    np.testing.assert_array_equal(*(fit.posterior.draws["b"] for fit in fits))


@pytest.mark.parametrize(("given", "used"), [(None, 0.95), (0.8, 0.8)])
def test_a_given_target_accept_is_never_replaced(given, used):
    fit = hard("michaelis_menten").fit(chains=1, draws=10, target_accept=given, progress=False)
    assert fit.run.settings.target_accept == used


def test_coefficients_follow_a_shift_that_moves_them():
    case = BY_NAME["log_logistic_rt"]
    model = stangen.Model(case.text, case.simulate(10, 80))
    assert "shift" in model.compiled.planner.choice.geometry.given
    assert chosen(model) == (["adaptive"], True, None)
    assert_agrees(model, points=2)


def test_the_strain_is_that_of_the_curvatures_in_stans_own_coordinates():
    """With the sds and the noise known, the posterior is Gaussian, and Stan has its Hessian."""
    text = "y ~ I(x + 10) + (1 | subject); b_* ~ normal(0, 5); b_Intercept ~ normal(0, 9)"
    text += "; sd_* ~ constant(1); sigma ~ constant(0.3)"
    for form in ("centered", "noncentered"):
        built = Built(stangen.Model(text, mixed(), parameterization=form))
        q, gradient = built.point(0), lambda q, built=built: built.stan.log_prob_grad(q)[1]
        precision = np.array([gradient(q) - gradient(q + step) for step in np.eye(q.size)])
        scales = np.sqrt(np.diag(np.linalg.inv(precision)))
        exact = (((precision * np.outer(scales, scales)) ** 2).sum() / q.size) ** 0.25
        planner = built.compiled.planner
        drawn = trial_draws(planner.pilot, planner.approximation)
        forms = dict.fromkeys(planner.pilot.groups, Form(form, ""))
        assert exact > 3
        assert strain(planner.pilot, drawn, forms, None) == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("name", ["phylogeny_without_noise", "mostly_one_row_a_group"])
def test_effects_stay_standard_normal_as_the_noise_vanishes(name):
    built = Built(hard(name))
    names, q = built.stan.constrained_names, built.point(0)
    units = [at for at, each in enumerate(names[: q.size]) if each.startswith("z_g")]
    q[names.index("sigma")] = np.log(1e-3)
    np.testing.assert_allclose(built.stan.log_prob_grad(q)[1][units], -q[units], atol=0.01)


def test_the_choice_is_a_fixed_function_of_the_data():
    own = PANEL["related_slope"]
    again = stangen.Model(own.text, own.table(3), tables=dict(own.matrices))
    assert str(again) == str(hard("related_slope"))
    np.testing.assert_equal(again.stan_data, hard("related_slope").stan_data)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ 0 + (1 | g)",
        "y ~ x + (x | pair)",
        "exp(y) | lognormal + weights(w) ~ s(x, k=4) + (1 | g)",
        "y ~ a*x + b + (b | g); a ~ lognormal(0, 0.1); b ~ normal(0, 1)",
    ],
)
def test_the_noiseless_form_keeps_the_density_beside_other_features(text):
    x, y = np.random.default_rng(0).normal(size=(2, 24))
    table = {"g": range(24), "pair": np.arange(24) // 2, "x": x, "y": x + y, "w": [1.0, 1.1] * 12}
    model = stangen.Model(text, table)
    assert chosen(model)[0] == ["noiseless"]
    assert_agrees(model, points=2)


@pytest.mark.parametrize(("name", "accept"), [("ballistic_race", 0.9), ("diffusion", None)])
def test_stiff_tails_get_smaller_steps_even_where_a_gradient_is_dear(name, accept):
    case = BY_NAME[name]
    assert chosen(stangen.Model(case.text, case.simulate(*case.size, seed=1)))[2] == accept
