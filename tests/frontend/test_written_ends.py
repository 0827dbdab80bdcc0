"""A written density at its ends, and a written CDF in its far tails."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from numpy.testing import assert_allclose
from scipy import stats

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TABLE = pd.DataFrame({"y": [0, 0.5, 1.2, 3, 4], "top": 3.0})
RATE = "; log(k) ~ normal(0.7, 0.1)"
ENDS = {
    "-log(3), lower=0, upper=3": stats.uniform(0, 3),
    "log(k) - k*y, lower=0": stats.expon(0, 1 / 2),
    "log(y) + 2*log(k) - k*y, lower=0": stats.gamma(2, 0, 1 / 2),
    "log(k/top) + (k - 1)*log(y/top), lower=0, upper=top": stats.beta(2, 1, 0, 3),
    "log(k/3) + (k - 1)*log(1 - y/3), lower=0, upper=3": stats.beta(1, 2, 0, 3),
    "log(k) - lgamma(1/k) - y^k, lower=0": stats.halfgennorm(2),
    "log(3/k) - lgamma(1/3) - (y/k)^3, lower=0": stats.halfgennorm(3, 0, 2),
}


@pytest.mark.parametrize("density", ENDS)
def test_an_end_counts_where_the_density_is_finite(density):
    text = f"y ~ mixture(0.5, gaussian(k, sigma=1), custom({density})){RATE}"
    model, expected = stangen.Model(text, TABLE), stats.norm(2).pdf(TABLE.y)
    expected = np.log((expected + ENDS[density].pdf(TABLE.y)) / 2)
    assert_allclose(np.ravel(model.log_likelihood({"k": 2})), expected)
    assert_agrees(model, points=2)


def test_a_value_at_an_end_is_refused_only_where_there_is_no_density():
    model = stangen.Model(f"y ~ custom(log(k) - k*y, lower=0){RATE}", TABLE)
    assert_allclose(np.ravel(model.log_likelihood({"k": 2})), np.log(2) - 2 * TABLE.y)
    with pytest.raises(stangen.StangenError, match="needs numbers above 0"):
        stangen.Model(f"y ~ custom(log(y) + 2*log(k) - k*y, lower=0){RATE}", TABLE)


@pytest.mark.parametrize(
    ("addition", "each"), [("trunc(lb=15)", np.log(2) - 0.2), ("cens(1)", -30.2)]
)
def test_a_tail_that_has_lost_its_digits_is_refused(addition, each):
    def model(cdf):
        text = f"y | {addition} ~ custom(log(k) - k*y, lower=0, cdf={cdf}){RATE}"
        return stangen.Model(text, pd.DataFrame({"y": [15.1, 15.1]}))

    assert_allclose(model("1 - exp(-k*y)").log_likelihood({"k": 2}), each)
    with pytest.raises(stangen.StangenError, match="lost its digits"):
        model("(exp(k*y) - 1)/exp(k*y)").log_likelihood({"k": 2})
