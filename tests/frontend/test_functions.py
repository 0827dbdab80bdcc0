"""A call of a user's function means its body, with the arguments in their places."""

import numpy as np
import pytest
from made_up import made_up

import stangen

RNG = np.random.default_rng(0)
TABLE = stangen.design(subject=3, trial=8).assign(
    x=RNG.normal(size=24), z=RNG.normal(size=24), y=RNG.uniform(1, 2, 24), arm=[1, 2] * 12
)
PRIORS = "; beta, rho ~ normal(0, 1)"
LEARNING = "; sequence trial | subject; state q[arm] = 0 -> q[arm] + rho*x" + PRIORS


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("y ~ beta*u(z, rho); u(x, r) = abs(x)^r" + PRIORS, "y ~ beta*abs(z)^rho" + PRIORS),
        ("y ~ f(r=x, x=z); f(x, r) = x - 2*r", "y ~ I(z - 2*x)"),
        ("y ~ f(x + 1); f(a) = a^2", "y ~ I((x + 1)^2)"),
        ("y ~ f(x)*z; f(a) = a + a^2", "y ~ I(x + x^2)*z"),
        ("y ~ f(z); f(x) = g(x + 1) * g(2); g(z) = z*x", "y ~ I((z + 1)*x*2*x)"),
        ("y ~ f(z); f(x) = x*d; d = x", "y ~ I(z*x)"),
        ("y ~ f(z); f(x) = x*`x`", "y ~ I(z*x)"),
        ("y ~ s(x); s(a) = inv_logit(a)", "y ~ inv_logit(x)"),
        ("y ~ 1 + (0 + f(x) | subject); f(a) = a^2", "y ~ 1 + (0 + I(x^2) | subject)"),
        ("f(y) ~ x; f(a) = log(a)", "log(y) ~ x"),
        ("y | weights(weights(y)) ~ x; weights(a) = 2*a", "y | weights(2*y) ~ x"),
        (
            "y ~ beta*f(q, arm); f(v, k) = v[k] - sum(v)" + LEARNING,
            "y ~ beta*(q[arm] - sum(q))" + LEARNING,
        ),
    ],
)
def test_a_call_is_its_body(short, long):
    np.testing.assert_allclose(*(made_up(text, TABLE).log_likelihood() for text in (short, long)))


def test_a_term_is_named_as_it_is_written():
    assert "b_f(x,2)" in {*stangen.Model("y ~ f(x, 2); f(a, k) = a^k", TABLE).priors["name"]}


def test_a_question_may_call_the_models_functions():
    fit = made_up("y ~ f(x); f(a) = a^2", TABLE)
    np.testing.assert_allclose(fit.evaluate("f(z + 1)")[0, 0], (TABLE.z + 1) ** 2)


def test_a_prior_may_call_one():
    priors = stangen.Model("y ~ x; b_x ~ normal(0, half(3)); half(a) = a/2", TABLE).priors
    assert "normal(0, 1.5)" in {*priors["prior"]}


DOUBLING = "; ".join(f"f{i}(a) = f{i + 1}(a) + f{i + 1}(a + 1)" for i in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ f(x, z); f(a) = a", r"wrong number of arguments[\s\S]*Write f\(a\)"),
        ("y ~ f(x); f(a) = g(a); g(a) = f(a)", "calls itself: f -> g -> f"),
        ("y ~ f(x, 2); f(a, rh) = a^rho", "never uses its argument 'rh'"),
        ("y ~ f(x); f(a) = a; f(b) = b", "defined twice"),
        ("y ~ f(x); f(a, a) = a", "Two arguments"),
        ("y ~ f(x); f(a, k=2) = a^k", "plain names"),
        ("y ~ weibull(x); weibull(a) = a", "is a distribution"),
        ("y ~ beta*f(2*q); f(v) = v[1]" + LEARNING, "must be a name"),
        (f"y ~ f0(x); {DOUBLING}; f40(a) = a", "more than"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)
