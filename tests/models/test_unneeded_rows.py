"""An expression may be undefined on rows that do not need it, and those cut no posterior off."""

import json

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import Built, assert_agrees
from matrix.laws import started_at_truth
from matrix.models import ROWS
from scipy.special import binom
from scipy.stats import norm

import stangen
from stangen.engines import stan_json
from stangen.errors import StartError
from stangen.library.domains import DOMAINS, Domain
from stangen.library.functions import FUNCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
T = np.tile([1.0, 4, 5, 6], 6)
ON = T > 1
TABLE = pd.DataFrame({"t": T, "y": RNG.normal(size=24), "u": RNG.normal(size=24), "on": ON * 1})
TABLE = TABLE.assign(trial=range(24), seen=TABLE.y.where(ON), gappy=TABLE.t.where(ON))
TABLE = TABLE.assign(side=np.where(ON, "a", "b"), g=np.arange(24) // 2, x=T - 1)
TABLE = TABLE.assign(pair=np.where(TABLE.trial < 12, "early", "late"))
TABLE = TABLE.assign(final=np.where(TABLE.trial < 23, T + 3, 1), v=TABLE.u.where(ON))
TABLE = TABLE.assign(level=TABLE.g % 2 * 4 + 1.0, score=TABLE.g.where(TABLE.g % 2 == 1) / 9)
Y, U = TABLE.y.to_numpy(), TABLE.u.to_numpy()
OTHER = "; u ~ gaussian(0*c, sigma=1)"


def curve(c, t=T[ON], y=Y[ON]):
    return norm.logpdf(y, np.log(t - c)).sum()


def mixed(c, density=None):
    own = norm.pdf(Y[ON], np.log(T[ON] - c)) if density is None else density
    return np.log(0.7 * own + 0.3 * norm.pdf(Y[ON])).sum()


def summed(steps):
    return norm.logpdf(Y, np.cumsum([0, *steps[:23]])).sum()


def logs(c):
    return np.log(np.where(ON, T - c, 1))


def one(left, mean):
    return f"{left} ~ gaussian({mean}, sigma=1)"


STATE = "; sequence trial; state q = 0 -> "
MIXTURE = "y ~ mixture({}, gaussian({}), gaussian(0, sigma=1))"
CASES = {
    "missing": (one("seen", "log(t - c)") + OTHER, curve),
    "subset": (one("y | subset(on)", "log(t - c)") + OTHER, curve),
    "weights": (one("y | weights(on)", "log(t - c)") + OTHER, curve),
    "filled": (one("y", "log(gappy - c + 0*t) + 0*log(t - c)") + OTHER, curve),
    "branch": (one("seen", "ifelse(u < 9, log(t - c), 0)") + OTHER, curve),
    "parameter in a branch": (one("y", "ifelse(on, k, 0)") + "; k ~ 0 + log(t - c)", curve),
    "parameter in an estimated branch": (
        one("y", "ifelse(t > c + 0.6, k, 0)") + "; k ~ 0 + log(t - c)",
        curve,
    ),
    "entry": (one("y", "k[side]") + "; k = c(a = log(t - c), b = 0)", curve),
    "throws": (one("seen", "log1m(1 - t + c)") + OTHER, curve),
    "state": (one("seen", "log(t - c) + 0*q") + STATE + "q + c*u", curve),
    "skipped update": (one("y", "q") + STATE + "q + log(t - c) + 0*v", lambda c: summed(logs(c))),
    "skipped update that reads the state": (
        one("y", "q") + STATE + "q + log(t - c + 0*q) + 0*v",
        lambda c: summed(logs(c)),
    ),
    "last update": (
        one("y", "q") + STATE + "q + log(final - c)",
        lambda c: summed(np.log(T + 3 - c)),
    ),
    "power": (
        one("seen", "(t - 2)^c") + OTHER,
        lambda c: norm.logpdf(Y[ON], (T[ON] - 2) ** c).sum(),
    ),
    "data alone": (
        one("seen", "c*log(x)") + OTHER,
        lambda c: norm.logpdf(Y[ON], c * np.log(T[ON] - 1)).sum(),
    ),
    "centered": (
        one("seen", "c*center(log(x))") + OTHER,
        lambda c: norm.logpdf(Y[ON], c * np.log((T[ON] - 1) / 60 ** (1 / 3))).sum(),
    ),
    "two arguments": (
        one("seen", "lchoose(t, c + 1)") + OTHER,
        lambda c: norm.logpdf(Y[ON], np.log(binom(T[ON], c + 1))).sum(),
    ),
    "lag": (
        one("y", "lag(log(final - c), start=0)") + "; sequence trial",
        lambda c: norm.logpdf(Y[1:], np.log(T[:23] + 3 - c)).sum(),
    ),
    "divisor": (one("seen", "c/x") + OTHER, lambda c: norm.logpdf(Y[ON], c / (T[ON] - 1)).sum()),
    "mixture": (MIXTURE.format("0.7*on", "log(t - c), sigma=1"), mixed),
    "mixture by ifelse": (MIXTURE.format("ifelse(on, 0.7, 0)", "log(t - c), sigma=1"), mixed),
    "mixture's sd": (
        MIXTURE.format("0.7*on", "0, sigma=t - c"),
        lambda c: mixed(c, norm.pdf(Y[ON], 0, T[ON] - c)),
    ),
    "truncated mixture": (
        MIXTURE.format("0.7*on", "0, sigma=t - c").replace("y ~", "y | trunc(lb=-99) ~"),
        lambda c: mixed(c, norm.pdf(Y[ON], 0, T[ON] - c)),
    ),
    "entry in an update": (
        one("y", "q") + STATE + "q + k[side]; k = c(a = log(t - c + 0*q), b = 0)",
        lambda c: summed(logs(c)),
    ),
    "term": (
        one("seen", "c*t + exp(c)*k") + OTHER + "; k ~ 0 + log(x):pair; b_k_* ~ constant(0)",
        lambda c: norm.logpdf(Y[ON], c * T[ON]).sum(),
    ),
    "copula": (
        one("seen", "log(t - c)")
        + OTHER
        + "; copula(seen, u); rescor ~ 1; fisher(rescor) ~ constant(0)",
        curve,
    ),
    "per": (
        one("score | per(g)", "log(level - c)") + OTHER,
        lambda c: curve(c, 5, np.arange(1, 12, 2) / 9),
    ),
}
WITHOUT_DATA = ["weights", "parameter in a branch", "mixture", "mixture's sd", "per"]
PRIOR = "; c ~ normal(0, 1)"
VALUES = np.array([0.5, 1.0, 2.5])


def assert_is(expected, stan, points):
    """At the false wall and on both sides of it."""
    densities, gradients = zip(*map(stan.log_prob_grad, points), strict=True)
    assert np.isfinite(gradients).all()
    wanted = [expected(c) + norm.logpdf(c) for c in VALUES]
    np.testing.assert_allclose(np.diff(densities), np.diff(wanted), atol=1e-8)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_the_density_is_that_of_the_rows_that_count(case, optimize):
    text, expected = CASES[case]
    built = Built(stangen.Model(text + PRIOR, TABLE, optimize=optimize))
    starts = (built.program.start({"c": np.array([c])}, None) for c in VALUES)
    points = [built.stan.unconstrain(json.loads(stan_json(start))) for start in starts]
    assert_is(expected, built.stan, points)
    gaps = [built.evaluator(q) - built.stan.log_prob_grad(q)[0] for q in points]
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("case", WITHOUT_DATA)
def test_a_program_without_data_finds_those_rows(case):
    text, expected = CASES[case]
    data = {
        name: TABLE[name].fillna(0).to_numpy() for name in TABLE if name not in ("side", "pair")
    }
    data |= {"N": 24, "t_value": T, "score_is_scored": (TABLE.trial % 4 == 2).to_numpy() * 1}
    stan = stanli.Model(stan_code=stangen.Model(text + PRIOR).stan_code, data=stan_json(data))
    assert_is(expected, stan, VALUES[:, None].copy())


@pytest.mark.parametrize(
    "text",
    [
        one("y", "log(t - c)") + OTHER,
        one("seen", "exp(c*t) + t^2/(1 + exp(c*u)) + log(t)") + OTHER,
        one("y", "ifelse(on, log(t - c), 0)"),
        one("y | weights(trial > 3)", "log(t - c)") + OTHER,
    ],
)
def test_nothing_is_guarded_without_a_risk(text):
    for optimize in (True, False):
        assert "is_needed" not in stangen.Model(text + PRIOR, TABLE, optimize=optimize).stan_code


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "name", ["learning_measurement", "switching_measurement", "learning_copula"]
)
def test_no_needed_value_is_ever_replaced(name, optimize, monkeypatch):
    """With sums and products guarded too, a row that is wrongly spared changes the density."""
    for function in ("+", "*", "exp", "inv_logit"):
        monkeypatch.setitem(DOMAINS, function, Domain(has_positives=False))
    model = started_at_truth(ROWS[name], "noncentered", optimize=optimize)
    assert "is_needed" in model.stan_code
    assert_agrees(model, points=2, scatter=0.01)


def test_a_start_without_a_gradient_names_the_row():
    model = stangen.Model(one("y", "tanh(log(exp(c)*x))") + PRIOR, TABLE)
    with pytest.raises(StartError, match=r"log\(.*\) has no gradient on .*1, 5"):
        model.fit(chains=1, draws=10, warmup=10, progress=False)


def test_every_function_with_a_domain_has_a_harmless_value():
    overflow = {"exp", "expm1", "sinh", "cosh"}
    assert {name for name, f in FUNCTIONS.items() if f.domain} - overflow <= DOMAINS.keys()
    for name, domain in DOMAINS.items():
        near = domain.inside + np.array([-1e-3, 0, 1e-3])
        assert np.isfinite(FUNCTIONS[name].numpy(*[near] * FUNCTIONS[name].arity)).all()


def test_a_state_keeps_its_value_on_an_unscored_row_that_stands_for_a_cell():
    """The first sequence is not scored, and is the first to reach 0.75. One x is empty."""
    table = stangen.design(subject=6, trial=4)
    table["x"], table["y"] = 1.0, np.linspace(0, 1, 24)
    table.loc[table["subject"] == table["subject"][0], "y"] = np.nan
    table.loc[[0, 23], "x"] = 1.5, np.nan
    text = """y ~ exp(b*m); b ~ normal(0, 1); sequence trial | subject
    state m = 0 -> m + (x - m) / (position() + 1)"""
    model = stangen.Model(text, table)
    assert "N_cell" in model.stan_code
    assert_agrees(model)
