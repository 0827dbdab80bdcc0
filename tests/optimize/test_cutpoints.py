"""Cutpoints below every response are sampled as far into their tail as the prior reaches."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from scipy import special, stats

import stangen
from stangen.analysis.bayes_factors.marginal_likelihood import log_evidence

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

FAR = -10


def ratings(*counts):
    levels = range(1, len(counts) + 1)
    y = pd.Categorical(np.repeat(levels, counts), levels, ordered=True)
    x = np.random.default_rng(0).normal(size=len(y))
    return pd.DataFrame({"y": y, "x": x, "g": np.arange(len(y)) % 6})


@functools.cache
def exact():
    """The log evidence, and the chance that the first cutpoint is below `FAR`, on a grid."""
    first, second = -np.geomspace(1, 3000, 4000)[::-1, None], np.linspace(-1, 1, 400)
    lowest, lower = special.expit(first), special.expit(second)
    with np.errstate(divide="ignore"):
        density = 100 * np.log(lower - lowest) + 100 * np.log1p(-lower)
    density += np.log(2) + stats.t.logpdf(first, 3, 0, 2.5) + stats.t.logpdf(second, 3, 0, 2.5)
    mass = np.exp(density).sum(axis=1) * np.gradient(first[:, 0]) * (second[1] - second[0])
    return np.log(mass.sum()), mass[first[:, 0] < FAR].sum() / mass.sum()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_empty_lowest_category_has_its_exact_tail_and_evidence(seed):
    text = "y | cumulative ~ 1; cutpoint ~ student_t(3, 0, 2.5)"
    fit = stangen.fit(text, ratings(0, 100, 100), seed=seed, progress=False)
    evidence, tail = exact()
    assert fit.diagnostics.divergences == 0
    assert (fit.posterior.draws["cutpoint[1]"] < FAR).mean() == pytest.approx(tail, abs=0.035)
    found, error = log_evidence(fit, np.random.default_rng(0))
    assert found == pytest.approx(evidence, abs=3 * error)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize(
    ("counts", "anchor"), [((0, 1000, 1000), 2), ((0, 0, 100, 100), 3), ((1, 100, 100), None)]
)
def test_the_anchor_is_the_first_with_a_response_below(link, counts, anchor):
    model = stangen.Model(f"y | cumulative(link={link}) ~ x", ratings(*counts))
    assert re.findall(r"anchored at (\S+)", str(model)) == [f"cutpoint[{anchor}]"] * bool(anchor)


def test_there_is_no_anchor_where_no_cutpoint_is_held():
    model = stangen.Model("y | cumulative + thres(4) ~ 1", pd.DataFrame({"y": [4] * 12}))
    assert "ordered[4] cutpoint;" in model.stan_code


def test_a_priors_numbers_do_not_move_the_anchor():
    texts = (f"y | cumulative ~ 1; cutpoint ~ normal(0, {sd})" for sd in (0.5, 5))
    models = (stangen.Model(text, ratings(0, 30, 30)) for text in texts)
    assert all("positive_ordered[1]" in model.stan_code for model in models)


@pytest.mark.parametrize("terms", ["1", "x", "x + (1 | g)"])
@pytest.mark.parametrize(
    ("counts", "empty"), [((0, 30, 30), 1), ((0, 0, 0, 20, 20, 20, 0), 3), ((20, 0, 20, 0), 0)]
)
def test_anchoring_keeps_the_density(terms, counts, empty):
    model = stangen.Model(f"y | cumulative ~ {terms}", ratings(*counts))
    assert (f"positive_ordered[{empty}]" if empty else "] cutpoint;") in model.stan_code
    assert_agrees(model)


def test_a_slider_with_no_zeros_is_anchored():
    y = np.minimum(np.random.default_rng(0).uniform(0.1, 1.3, 60), 1)
    model = stangen.Model("y | ordered_beta ~ x", ratings(30, 30).assign(y=y))
    assert "positive_ordered[1]" in model.stan_code
    assert_agrees(model)
