"""With no pooling, a member's estimate is that of its own rows, whatever the written priors say."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(1)
TABLE = stangen.design(g=4, x=np.linspace(-1, 1, 8), n=[40])
OWN = np.linspace(-2, 2, 4)[TABLE.g - 1]
TABLE = TABLE.assign(
    side=np.where(TABLE.x > 0, "right", "left"),
    y=50 + OWN + OWN * TABLE.x + RNG.normal(0, 0.5, 32),
    k=RNG.binomial(40, expit(OWN)),
    count=RNG.poisson(np.exp(4 + OWN / 2)),
)
MEANS = TABLE.groupby("g").mean(numeric_only=True)
SLOPES = TABLE.groupby("g").apply(lambda rows: np.polyfit(rows.x, rows.y, 1)[0])
RIGHT = TABLE[TABLE.x > 0].groupby("g").y.mean()
TIGHT = "sd_* ~ normal(0, 0.02)"


@pytest.mark.parametrize(
    ("text", "parameter", "expected", "tolerance"),
    [
        ("y ~ 1 + (1|g); b_Intercept ~ normal(50, 0.1)", "Intercept", MEANS.y, 0.1),
        ("y ~ x + (x|g); b_x ~ normal(0, 0.1)", "x", SLOPES, 0.06),
        ("y ~ 1 + (1 + x||g)", "x", SLOPES, 0.06),
        ("y ~ 0 + side + (0 + side|g); b_* ~ normal(50, 0.1)", "side[right]", RIGHT, 0.08),
        (
            "k | trials(n) ~ 1 + (1|g); b_Intercept ~ normal(0, 0.1)",
            "Intercept",
            logit(MEANS.k / 40),
            0.04,
        ),
        ("count | poisson ~ 1 + (1|g)", "Intercept", np.log(MEANS["count"]), 0.02),
        ("k | trials(n) ~ binomial(p); logit(p) ~ 1 + (1|g)", "p", MEANS.k / 40, 0.006),
        ("y ~ 50 + a*x + c; a, c ~ 1 + (1|g)", "a", SLOPES, 0.06),
        (
            "count ~ poisson(a); log(a) ~ 1 + (1|g); log(a) ~ normal(4, 0.01)",
            "a",
            MEANS["count"],
            0.8,
        ),
        (
            "count ~ poisson(exp(a)^2); a ~ 1 + (1|g); a ~ normal(2, 0.01)",
            "a",
            np.log(MEANS["count"]) / 2,
            0.01,
        ),
    ],
)
def test_unpooled_estimates_are_not_shrunk(text, parameter, expected, tolerance):
    study = stangen.compare_pooling(
        f"{text}; {TIGHT}", TABLE, chains=1, draws=1000, cores=1, progress=False
    )
    alone = study.table.query("pooling == 'none' and parameter == @parameter")
    assert_allclose(alone["mean"], expected, atol=tolerance)
