"""Any text gives a model or an error. `make validate` tries many more."""

import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from agreement import assert_agrees
from generated.damage import TOKEN
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sample_tables import mixed

from stangen import Model, StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TABLE = mixed(subjects=5, trials=10)
MESSAGES = "".join(
    p.read_text("utf-8") for p in (Path(__file__).parents[1] / "golden").glob("errors/*")
)
MISTAKES = sorted(re.findall(r"^>>> ([^#\n]+)", MESSAGES, re.MULTILINE))
TOKENS = sorted({*re.findall(TOKEN, " ".join(MISTAKES)), "\n", "1e999", "NA", "by", "softmax"})


def seeds(quick, thorough):
    return [
        *range(quick),
        *(pytest.param(s, marks=pytest.mark.validate) for s in range(quick, thorough)),
    ]


def compiles_or_is_refused(text):
    for table in (None, TABLE):
        with suppress(StangenError):
            model = Model(text, table, parameterization="noncentered")
            assert "model {" in model.stan_code
            assert str(model)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=12).map(" ".join))
def test_any_text_gives_a_model_or_an_error(text):
    compiles_or_is_refused(text)
    compiles_or_is_refused(f"y ~ {text}")


def mutated(rng):
    tokens = re.findall(TOKEN, rng.choice(MISTAKES))
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randrange(len(tokens) + 1)
        replacement = rng.choices(
            rng.choice([TOKENS, tokens or TOKENS]), k=rng.choice([0, 1, 1, 1])
        )
        tokens[start : start + rng.choice([0, 1, 1, 1, 2])] = replacement
    return " ".join(tokens)


@pytest.mark.parametrize("seed", seeds(2, 25))
def test_a_damaged_mistake_gives_a_model_or_an_error(seed):
    rng = random.Random(seed)
    for _ in range(100):
        compiles_or_is_refused(mutated(rng))


SATURATED = [
    """y | cens(flag) ~ tanh(theta*x) + tanh(kappa1*z + d)
    softplus(kappa1) ~ 1 + C(cond, sum) + (0 + z | item) + (x || subject)
    d = 9 + z / (1 + size^2) + q[item];  sequence trial | subject
    state q[item] = 0 -> (q[item] + tanh(x / (1 + z^2))) / 2
    log(theta), softplus(kappa1) ~ normal(0, 0.5);  sd_* ~ normal(0, 0.3)
    b_* ~ student_t(4, tau/2, exp(tau)/3);  tau ~ normal(0, 0.3)""",
    """rt | exgaussian ~ tanh(theta*x) + tanh(kappa1*theta + d)
    log(theta) ~ 1 + x;  log(kappa1) ~ 1 + flag + factor(arm) + (flag | subject)
    d = inv_logit(2) + 9 + v[arm] - v[1] + m;  sequence trial | subject
    state v[arm] = theta -> tanh(ifelse(z > 0, position(), x)) else v / 2
    state m = 0 -> (m + tanh(size - z)) / 2
    log(theta), log(kappa1) ~ normal(0, 0.5);  sd_* ~ normal(0, 0.3)""",
]
"""In these, a tanh is flat on every row."""


@pytest.mark.parametrize("text", SATURATED, ids=["censored", "exgaussian"])
def test_effects_that_the_data_says_nothing_of_are_adapted_soundly(text, monkeypatch):
    monkeypatch.setattr("stangen.optimize.forms.choosing._MOST_UNKNOWNS", 0)  # keeps the joint form
    model = Model(text, TABLE)
    assert np.abs(model.stan_data["joint_information"]).max() < 10
    assert_agrees(model, points=2, tolerance=1e-3)
