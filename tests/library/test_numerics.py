"""The Stan special functions, against SciPy and finite differences."""

import contextlib

import numpy as np
import pytest
import stanli
from agreement import Built
from scipy import special

import stangen
from stangen.library.distributions.normal_boxes import log_box
from stangen.library.special import normal_score
from stangen.stan.library import definitions

SCORES = np.r_[-np.logspace(-3, 5, 150), -35.001, -35, -34.999, 0, np.linspace(0.1, 36, 60)]


def functions(code):
    return "\n".join(["functions {", *definitions(code), "}"])


def call(name, **arguments):
    code = functions(f"{name}()")
    return stanli.Function(name, stan_code=code)(**arguments)


def slopes(expression, **arguments):
    """The derivatives of an elementwise Stan expression, one row for each argument."""
    size = len(next(iter(arguments.values())))
    declarations = "".join(f"vector[{size}] {name};" for name in arguments)
    model = stanli.Model(
        stan_code=functions(expression)
        + f"parameters {{ {declarations} }} model {{ target += sum({expression}); }}"
    )
    return model.log_prob_grad(np.concatenate(list(arguments.values())))[1].reshape(-1, size)


def differences(function, arguments, steps):
    """Central differences of an elementwise function, one row for each argument."""
    arguments = np.array(arguments)
    shifts = np.eye(len(arguments))[..., None] * np.array(steps)[:, None]
    return np.array(
        [
            (function(*(arguments + shift)) - function(*(arguments - shift))) / (2 * step)
            for shift, step in zip(shifts, steps, strict=True)
        ]
    )


def test_log_phi_and_its_slope_hold_in_both_tails():
    np.testing.assert_allclose(call("log_Phi", z=SCORES), special.log_ndtr(SCORES), rtol=1e-12)
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-SCORES / np.sqrt(2))
    np.testing.assert_allclose(slopes("log_Phi(z)", z=SCORES)[0], hazard, rtol=1e-10)


def test_a_delay_that_vanishes_leaves_the_normal_density():
    z, rate = np.linspace(-3, 3, 12), np.logspace(9, 20, 12)
    found = call("log_delayed", z=z, rate=rate) + np.log(rate)
    np.testing.assert_allclose(found, -(z**2) / 2 - np.log(2 * np.pi) / 2, rtol=1e-8)


def test_a_beta_binomial_of_great_precision_stays_the_binomial():
    model = stangen.Model(
        "y | beta_binomial + trials(9) ~ 1; phi ~ lognormal(0, 1e9)",
        {"y": [1, 4, 8]},
        optimize=False,
    )
    stan = Built(model).stan
    found = [stan.log_prob_grad(np.array([0.3, log_phi]))[0] for log_phi in range(18, 60)]
    assert np.ptp(found) < 1e-3


def test_normal_score_inverts_both_tails():
    z = np.r_[SCORES, -SCORES]
    tails = {"log_cdf": special.log_ndtr(z), "log_ccdf": special.log_ndtr(-z)}
    np.testing.assert_allclose(call("normal_score", **tails), z, rtol=1e-10, atol=1e-14)
    np.testing.assert_allclose(normal_score(**tails), z, rtol=1e-10, atol=1e-14)
    np.testing.assert_allclose(slopes("normal_score(log_Phi(z), log_Phi(-z))", z=z), 1, rtol=1e-8)


def beta_grid(precision):
    """Means from 0.001 to 0.999, with x in both tails and around the fraction's slowest point."""
    a = precision * special.expit(np.linspace(-7, 7, 29))[:, None]
    turn = special.logit((a + 4) / (precision + 8))
    near = turn + np.array([-3, -1, -1e-6, 1e-6, 1, 3]) / np.sqrt(1 + precision)
    x = special.expit(np.c_[near, np.linspace(-12, 12, 13) + 0 * a])
    x, a, b = (values.ravel() for values in np.broadcast_arrays(x, a, precision - a))
    known = np.minimum(special.betainc(a, b, x), special.betaincc(a, b, x)) > 1e-250
    return x[known], a[known], b[known]


def scipy_beta_tails(x, a, b):
    return np.log([special.betainc(a, b, x), special.betaincc(a, b, x)])


def test_beta_tails_have_nine_digits_at_every_precision():
    code = functions("log_beta_tails()")
    tails = stanli.Function("log_beta_tails", stan_code=code)
    for precision in np.geomspace(0.1, 50_000, 60):
        x, a, b = beta_grid(precision)
        np.testing.assert_allclose(tails(x=x, a=a, b=b), scipy_beta_tails(x, a, b), 0, 2e-9)


@pytest.mark.parametrize("precision", [0.1, 3, 20, 1000])
def test_beta_tails_without_logs_have_nine_digits(precision):
    x, a, b = beta_grid(precision)
    log_density = (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b)
    found = call("beta_tails", x=x, a=a, b=b, log_density=log_density)
    np.testing.assert_allclose(np.log(found), scipy_beta_tails(x, a, b), 0, 2e-9)


def test_beta_tails_go_below_the_smallest_double():
    x, ones = np.array([1e-300, 0.01, 0.5, 1 - 1e-12]), np.ones(4)
    power = call("log_beta_tails", x=x, a=5000 * ones, b=ones)[0]
    mirrored = call("log_beta_tails", x=x, a=ones, b=5000 * ones)[1]
    np.testing.assert_allclose(
        [power, mirrored], 5000 * np.array([np.log(x), np.log1p(-x)]), 1e-11, 1e-10
    )


@pytest.mark.parametrize("precision", [0.1, 2, 5, 55, 1100, 20_000])
@pytest.mark.parametrize("tail", [0, 1])
def test_beta_tails_have_the_right_slopes(precision, tail):
    x, a, b = beta_grid(precision)
    point = {"x": special.logit(x), "a": np.log(a), "b": np.log(b)}
    found = slopes(f"log_beta_tails(inv_logit(x), exp(a), exp(b))[{tail + 1}]", **point)
    expected = differences(
        lambda x, a, b: scipy_beta_tails(special.expit(x), np.exp(a), np.exp(b))[tail],
        list(point.values()),
        [1e-5] * 3,
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def corners(count, strongest):
    """Bounds out to 100 sd, many of them near the ridges h = k and h = -k, and correlations."""
    rng = np.random.default_rng(1)
    h, k = rng.normal(size=(2, count)) * rng.choice([0.3, 1, 3, 10, 30], count)
    ridge = rng.choice([-1, 1], count) * h + rng.normal(size=count) * 10 ** rng.uniform(
        -3, 0, count
    )
    k = np.where(rng.random(count) < 0.4, ridge, k)
    rho = np.tanh(rng.uniform(-1, 1, count) * np.arctanh(strongest))
    exact = np.meshgrid([-9, -1, 0, 1, 9], [-9, -1, 0, 1, 9], [-strongest, 0, strongest])
    return [np.r_[drawn, grid.ravel()] for drawn, grid in zip((h, k, rho), exact, strict=True)]


def numpy_rectangle(x_low, x_high, y_low, y_high, rho):
    correlation = np.eye(2) + rho[:, None, None] * (1 - np.eye(2))
    return log_box(np.c_[x_low, y_low], np.c_[x_high, y_high], correlation)


def numpy_cdf(h, k, rho):
    return numpy_rectangle(h - np.inf, h, k - np.inf, k, rho)


@pytest.mark.parametrize(("strongest", "error"), [(0.99, 5e-8), (0.999, 5e-7)])
def test_bivariate_cdf_holds_in_the_tails(strongest, error):
    h, k, rho = corners(5000, strongest)
    np.testing.assert_allclose(call("log_Phi2", h=h, k=k, rho=rho), numpy_cdf(h, k, rho), 0, error)


def test_bivariate_cdf_has_the_slopes_of_the_closed_forms():
    h, k, rho = corners(2000, 0.99)
    spread, log_p = np.sqrt(1 - rho**2), numpy_cdf(h, k, rho)
    expected = [
        np.exp(special.log_ndtr((y - rho * x) / spread) - x**2 / 2 - log_p) / np.sqrt(2 * np.pi)
        for x, y in ((h, k), (k, h))
    ]
    exponent = -(h**2 + ((k - rho * h) / spread) ** 2) / 2
    expected.append(np.exp(exponent - log_p) / (2 * np.pi * spread))
    found = slopes("log_Phi2(h, k, rho)", h=h, k=k, rho=rho)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def gentle_corners(most):
    """Those whose density changes by at most so much, in logs, on the way from rho = 0."""
    h, k, rho = corners(20_000, 0.9)
    depth = (h**2 + k**2) / 2
    kept = ((np.abs(rho * h * k) + (depth + 3) * rho**2) / (1 - rho**2) < most) & (
        depth < 25 * most
    )
    return {"h": h[kept], "k": k[kept], "rho": rho[kept]}


@pytest.mark.parametrize("most", [4, 8, 12, 100])
def test_quick_bivariate_cdf_holds_with_every_number_of_nodes(most):
    point = gentle_corners(most)
    np.testing.assert_allclose(call("quick_log_Phi2", **point), numpy_cdf(*point.values()), 0, 5e-8)
    point = {name: values[:500] for name, values in point.items()}
    found, expected = (slopes(f"{f}(h, k, rho)", **point) for f in ("quick_log_Phi2", "log_Phi2"))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_quick_integrals_follow_a_chain_into_the_tails_and_back():
    z, models = np.linspace(-1, 1, 9), []
    for quick in ("quick_", ""):
        value = f"{quick}log_Phi(z) + {quick}log_Phi2(z, reverse(z) - 1, rep_vector(-0.3, 9))"
        code = f"parameters {{ vector[9] z; }} model {{ target += sum({value}); }}"
        models.append(stanli.Model(stan_code=functions(value) + code))
    for scale in (1, 4, 50, 1, 5, 1000, 2):
        found, expected = (np.hstack(model.log_prob_grad(scale * z)) for model in models)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_bivariate_cdf_has_no_peak_from_rounding():
    log_cdf, found = stanli.Function("log_Phi2", stan_code=functions("log_Phi2()")), []
    for h in -np.geomspace(1e8, 1e12, 60):
        with contextlib.suppress(RuntimeError):  # Stan rejects the point
            found.append(log_cdf(h=[h], k=[-3.0], rho=[-0.3])[0])
    assert max(found) < -1e15


def test_bivariate_cdf_stays_finite_at_wild_starting_values():
    grid = np.meshgrid(*[[-1e4, -300, 0, 300, 1e4]] * 2, [-0.999999, -0.5, 0, 0.5, 0.999999])
    h, k, rho = (values.ravel() for values in grid)
    assert (call("log_Phi2", h=h, k=k, rho=rho) < 1e-4).all()
    assert np.isfinite(slopes("log_Phi2(h, k, rho)", h=h, k=k, rho=rho)).all()


@pytest.mark.parametrize("y_bounded", [0, 1])
def test_rectangles_hold_in_the_tails(y_bounded):
    x, y, rho = corners(3000, 0.99)
    x_width, y_width = 10 ** np.random.default_rng(2).uniform(-2, 1, (2, len(x)))
    bounds = {"x_low": x - x_width, "x_high": x, "y_low": y - y_width, "y_high": y}
    found = call("log_normal_rectangle", **bounds, rho=rho, y_bounded=y_bounded)
    if not y_bounded:
        bounds["y_low"] = y - np.inf
    np.testing.assert_allclose(found, numpy_rectangle(**bounds, rho=rho), rtol=0, atol=1e-5)
