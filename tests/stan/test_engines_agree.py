"""CmdStan builds what stangen writes, and agrees with stanli on density and gradient."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_engines_agree
from sample_tables import mixed

import stangen
from stangen.optimize.records import Options

pytestmark = [pytest.mark.cmdstan, pytest.mark.filterwarnings("ignore::stangen.StangenWarning")]

# A build takes half a minute, so one program holds all six forms of hierarchy and a state.
EVERY_FORM = """
choice ~ bias + beta*(q[1] - q[0]) + (1 + beta | subject)
bias ~ 1 + cond + (1 | lab) + (x | gr(item, centered=true)) + (x || gr(side, centered=true))
beta ~ 1 + (z | gr(arm, centered=false)) + (z || gr(trial, centered=false))
sequence trial | subject
state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
logit(alpha), beta, sd_* ~ normal(0, 1)
"""
JOINT = """
choice ~ x; rt | shifted_lognormal ~ x; confidence | ordered_beta ~ x + choice
copula(choice, rt, confidence)
"""
# One chain is multiplied in logs, and one is not. log_lik brings in the forward loop.
HIDDEN = """
y ~ mixture(markov(stay, 0.7), gaussian(m), uniform(lower=0, upper=1))
y2 | cens(2*flag, y2 + 1) ~ mixture(markov(c(stay, (1 - stay)*flag, (1 - stay)*(1 - flag)),
    c(0.2, 0.8, 0), c(0, 0, 1), start=c(1, 0, 0)),
    gaussian(m), uniform(lower=0, upper=1), gaussian(1))
logit(stay) ~ x; m ~ normal(0, 1); sequence trial | subject
"""
REGRESSIONS = """
y | mi(share) ~ me(x, size) + cond + z + (1 | gr(item, cov=A))
b_y_cond ~ horseshoe(); b_y_z ~ R2D2()
y2 | student ~ x + (1 + x | gr(subject, by=lab, dist="student")) + arma(trial, subject, p=2)
count | negbinomial + rate(size) + subset(flag) ~ x + (1 | mm(arm, rating))
"""
LEVELS = """
rating | acat(probit) ~ z + cs(x); item | sratio + thres(gr=side) ~ x; arm | cratio ~ x
y | asym_laplace ~ x; count | hurdle_negbinomial ~ x; k | zero_inflated_binomial + trials(n) ~ x
"""
TABLES = {"A": pd.DataFrame(0.4 + 0.6 * np.eye(4), range(1, 5), range(1, 5))}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (EVERY_FORM, Options()),
        pytest.param(JOINT, Options(), marks=pytest.mark.validate),
        pytest.param(
            "y ~ x + (1 | subject)", Options(2, ("log_lik", "y_rep")), marks=pytest.mark.validate
        ),
        pytest.param(HIDDEN, Options(generate=("log_lik",)), marks=pytest.mark.validate),
        pytest.param(REGRESSIONS, Options(), marks=pytest.mark.validate),
        pytest.param(LEVELS, Options(), marks=pytest.mark.validate),
    ],
    ids=["every form", "copula", "threads", "markov", "regressions", "levels"],
)
@pytest.mark.thorough
def test_both_engines_give_one_density_and_gradient(text, options):
    compiled = stangen.Model(text, mixed(), tables=TABLES if "cov=" in text else None).compiled
    assert_engines_agree(compiled, options)
