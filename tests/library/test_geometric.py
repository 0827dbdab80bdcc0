"""A family that is one record works wherever a family can stand."""

import numpy as np
import pytest
from agreement import Built, assert_agrees, variables
from sample_tables import mixed

import stangen
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")


@pytest.mark.parametrize(
    "text",
    [
        "count | geometric(softplus) + weights(size) ~ x + (1 | subject)",
        "count + 1 | geometric + trunc(lb=1, ub=90) + cens(flag) ~ x",
        "count ~ mixture(w, geometric(a), poisson(b)); params w; log(a), log(b) ~ normal(0, 1)",
        "count | geometric ~ x; y | gaussian ~ x; copula(count, y)",
    ],
)
def test_the_program_has_the_models_density(text):
    assert_agrees(stangen.Model(text, mixed()))


def assert_geometric(counts, mean):
    assert abs(counts.mean() - mean) < 4 * np.sqrt(mean * (1 + mean) / counts.size)
    assert abs((counts == 0).mean() - 1 / (1 + mean)) < 4 * 0.5 / np.sqrt(counts.size)


def test_simulated_counts_follow_the_model():
    model = stangen.Model("count | geometric ~ 1", stangen.design(trial=4000))
    assert_geometric(model.simulate({"b_Intercept": np.log(3)}, seed=1)["count"], 3)


def test_generated_counts_follow_the_model():
    model = stangen.Model("count | geometric ~ 1", mixed(trials=400))
    built = Built(model, Options(generate=("y_rep",)))
    found = variables(built.stan, built.point(0))
    (replicated,) = (value for name, value in found.items() if name.endswith("_rep"))
    assert_geometric(replicated, np.exp(found["b_Intercept"].item()))
