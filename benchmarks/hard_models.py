"""Small models whose posteriors are far from Gaussian, each on data simulated from a seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

from benchmarks.records import Array
from benchmarks.tables import tree_correlations

Columns = dict[str, Array]


@dataclass(frozen=True)
class HardModel:
    text: str
    simulate: Callable[[Generator], Columns]
    matrices: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    def table(self, seed: int) -> pd.DataFrame:
        return pd.DataFrame(self.simulate(np.random.default_rng(seed)))


PANEL: dict[str, HardModel] = {}


def _hard(text: str, **matrices: pd.DataFrame) -> Callable[[Callable[[Generator], Columns]], None]:
    def listed(simulate: Callable[[Generator], Columns]) -> None:
        PANEL[simulate.__name__] = HardModel(text, simulate, matrices)

    return listed


def _levels(count: int, rows: int) -> Array:
    return np.repeat(np.arange(count), rows)


_TREE = tree_correlations([f"sp{tip:02}" for tip in range(25)])


def _inherited(rng: Generator) -> Array:
    return np.asarray(np.linalg.cholesky(_TREE) @ rng.normal(size=len(_TREE)))


@_hard("y ~ A*(1 - exp(-k*x)); log(k) ~ 1 + (1|g); log(k) ~ normal(0, 1.5); A ~ normal(0, 10)")
def saturation(rng: Generator) -> Columns:
    """Only the start of the curve is seen, so little but A*k is known."""
    g, x = _levels(8, 10), rng.uniform(0, 0.3, 80)
    mean = (3 + rng.normal(0, 0.3, 8)[g]) * (1 - np.exp(-0.5 * x))
    return {"g": g, "x": x, "y": mean + rng.normal(0, 0.01, 80)}


@_hard("y ~ V*x/(K + x); V, K ~ half_normal(0, 10)")
def michaelis_menten(rng: Generator) -> Columns:
    x = rng.uniform(0, 1, 20)
    return {"x": x, "y": rng.normal(4 * x / (3 + x), 0.08)}


@_hard("y ~ V*x/(K + x); log(V) ~ 1 + (1|g); log(V), log(K) ~ normal(0, 1.5)")
def michaelis_menten_groups(rng: Generator) -> Columns:
    g, x = _levels(12, 4), rng.uniform(0, 1, 48)
    return {"g": g, "x": x, "y": rng.normal(rng.lognormal(1.4, 0.2, 12)[g] * x / (3 + x), 0.08)}


@_hard("y ~ c + a*x^b; a, c ~ normal(0, 3); b ~ normal(0, 1)")
def power_law(rng: Generator) -> Columns:
    x = rng.uniform(1, 6, 25)
    return {"x": x, "y": rng.normal(0.5 + 2 * x**-0.6, 0.1)}


@_hard("y ~ a*b*x; b ~ 1 + (1|g); a ~ lognormal(0, 0.5); b ~ normal(1, 1)")
def product(rng: Generator) -> Columns:
    g, x = _levels(10, 5), rng.normal(size=50)
    return {"g": g, "x": x, "y": rng.normal(rng.normal(1.5, 0.4, 10)[g] * x, 0.5)}


@_hard("k | trials(n) ~ 1 + (1|g)")
def ceiling(rng: Generator) -> Columns:
    hits = rng.binomial(40, expit(rng.normal(5, 2.5, 24)))
    return {"g": np.arange(24), "n": np.full(24, 40), "k": hits}


@_hard("y | poisson ~ x + (1|g)")
def floor(rng: Generator) -> Columns:
    g, x = _levels(16, 4), rng.normal(size=64)
    return {"g": g, "x": x, "y": rng.poisson(np.exp(rng.normal(-2, 2.5, 16)[g] + 0.3 * x))}


@_hard("y ~ x + z; b_* ~ student_t(3, 0, 2.5)")
def separation(rng: Generator) -> Columns:
    x, z = rng.normal(size=(2, 30))
    return {"x": x, "z": z, "y": (x + 0.3 * z > 0.2).astype(int)}


@_hard("y ~ x + (x|g)")
def separated_groups(rng: Generator) -> Columns:
    g, x = _levels(10, 8), rng.normal(size=80)
    eta = rng.normal(0, 2, 10)[g] + rng.normal(6, 3, 10)[g] * x
    return {"g": g, "x": x, "y": rng.binomial(1, expit(eta))}


@_hard("y | se(s) ~ 1 + (1|g); b_Intercept ~ normal(0, 5); sd_* ~ half_cauchy(0, 5)")
def eight_schools(rng: Generator) -> Columns:
    errors = rng.uniform(9, 18, 8)
    return {"g": np.arange(8), "s": errors, "y": rng.normal(rng.normal(5, 4, 8), errors)}


@_hard("y ~ x + (1|g)")
def two_groups(rng: Generator) -> Columns:
    g, x = _levels(2, 15), rng.normal(size=30)
    return {"g": g, "x": x, "y": rng.normal(rng.normal(0, 1, 2)[g] + 0.5 * x, 1)}


@_hard("y ~ x + (x|g)")
def three_groups(rng: Generator) -> Columns:
    g, x = _levels(3, 8), rng.normal(size=24)
    mean = rng.normal(0, 1, 3)[g] + rng.normal(0.5, 0.5, 3)[g] * x
    return {"g": g, "x": x, "y": rng.normal(mean, 1)}


@_hard("y | poisson ~ x + (1|g)")
def one_count_a_group(rng: Generator) -> Columns:
    x = rng.normal(size=40)
    return {"g": np.arange(40), "x": x, "y": rng.poisson(np.exp(rng.normal(0.5 * x, 1.2)))}


@_hard("y ~ 1 + (1|g)")
def mostly_one_row_a_group(rng: Generator) -> Columns:
    """Three levels have a second row, and nothing else tells the two variances apart."""
    g = np.arange(33) % 30
    return {"g": g, "y": rng.normal(rng.normal(0, 1, 30)[g], 0.6)}


@_hard("y ~ x + (1|g) + (1|h)")
def sds_near_zero(rng: Generator) -> Columns:
    x = rng.normal(size=72)
    return {"g": _levels(12, 6), "h": np.arange(72) % 6, "x": x, "y": rng.normal(0.5 * x, 1)}


@_hard("y ~ x + z + (x + z|g)")
def weak_slopes(rng: Generator) -> Columns:
    g, (x, z), own = _levels(12, 4), rng.normal(size=(2, 48)), rng.normal(0, 0.7, 12)
    return {"g": g, "x": x, "z": z, "y": rng.normal(own[g] * (1 + 0.8 * x) + 0.3 * z, 0.7)}


@_hard(
    """choice ~ categorical(softmax(beta*q))
    sequence trial | subject
    state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
    logit(alpha), log(beta) ~ 1 + (1|subject)
    logit(alpha) ~ normal(0, 1.5);  log(beta) ~ normal(0, 1);  sd_* ~ normal(0, 1)"""
)
def weak_bandit(rng: Generator) -> Columns:
    rate, beta = expit(rng.normal(-1.5, 0.7, 6)), rng.lognormal(1, 0.4, 6)
    q, every, (choice, reward) = np.zeros((6, 2)), np.arange(6), np.zeros((2, 6, 20), int)
    for trial in range(20):
        choice[:, trial] = chosen = rng.binomial(1, expit(beta * (q[:, 1] - q[:, 0])))
        reward[:, trial] = rng.binomial(1, 0.3 + 0.4 * chosen)
        q[every, chosen] += rate * (reward[:, trial] - q[every, chosen])
    design = {"subject": _levels(6, 20), "trial": np.tile(np.arange(20), 6)}
    return design | {"choice": choice.ravel() + 1, "reward": reward.ravel()}


@_hard(
    """k | trials(n) ~ binomial(lapse + (1 - 2*lapse) * Phi((x - alpha) / noise))
    alpha, log(noise), logit(2*lapse) ~ 1 + (1|g)
    alpha, log(noise) ~ normal(0, 1);  logit(2*lapse) ~ normal(-3, 1);  sd_* ~ normal(0, 1)"""
)
def lapses(rng: Generator) -> Columns:
    g, x = _levels(6, 6), np.tile(np.linspace(-2, 2, 6), 6)
    lapse = 0.5 * expit(rng.normal(-2.5, 1, 6))[g]
    seen = ndtr((x - rng.normal(0, 0.3, 6)[g]) / rng.lognormal(-0.7, 0.4, 6)[g])
    hits = rng.binomial(15, lapse + (1 - 2 * lapse) * seen)
    return {"g": g, "x": x, "n": np.full(36, 15), "k": hits}


@_hard("y | zero_inflated_poisson ~ x + (1|g); zi ~ 1 + (1|g)")
def zero_inflation(rng: Generator) -> Columns:
    g, x = _levels(10, 6), rng.normal(size=60)
    counts = rng.poisson(np.exp(rng.normal(0.3, 0.6, 10)[g] + 0.3 * x))
    return {"g": g, "x": x, "y": counts * rng.binomial(1, expit(rng.normal(0.7, 1, 10))[g])}


@_hard("y ~ 1 + (1|g); sigma ~ 1 + (1|g)")
def sigma_by_group(rng: Generator) -> Columns:
    g = _levels(12, 4)
    return {"g": g, "y": rng.normal(rng.normal(0, 1, 12)[g], rng.lognormal(-0.5, 0.8, 12)[g])}


@_hard("y ~ x + (x | gr(g, by=f))")
def strata_without_variation(rng: Generator) -> Columns:
    g, x = _levels(12, 5), rng.normal(size=60)
    return {"g": g, "f": np.where(g % 2, "b", "a"), "x": x, "y": rng.normal(0.5 * x, 1)}


@_hard("y ~ x + (x | gr(g, cov=A))", A=_TREE)
def related_slope(rng: Generator) -> Columns:
    """The predictor barely varies within a level."""
    g = _levels(25, 3)
    x = rng.normal(size=25)[g] + rng.normal(0, 0.05, 75)
    mean = _inherited(rng)[g] + (0.5 + 0.5 * _inherited(rng)[g]) * x
    return {"g": _TREE.index.to_numpy()[g], "x": x, "y": rng.normal(mean, 0.5)}


@_hard("y ~ x + (1 | gr(g, cov=A))", A=_TREE)
def phylogeny_without_noise(rng: Generator) -> Columns:
    x = rng.normal(size=25)
    return {"g": _TREE.index.to_numpy(), "x": x, "y": rng.normal(0.5 * x + _inherited(rng), 0.05)}


@_hard("y ~ s(x); sigma ~ s(x)")
def smooth_sigma(rng: Generator) -> Columns:
    x = rng.uniform(0, 1, 30)
    return {"x": x, "y": rng.normal(np.sin(6 * x), 0.2 * np.exp(x))}


@_hard(
    """y ~ top*x/(half + x) + base; base ~ 1 + (1|g)
    top, base ~ normal(0, 5);  log(half) ~ normal(0, 1.5)"""
)
def dose_response(rng: Generator) -> Columns:
    g, x = _levels(10, 4), np.tile([0, 0.1, 0.3, 0.6], 10)
    return {"g": g, "x": x, "y": rng.normal(3 * x / (1 + x) + rng.normal(1, 0.3, 10)[g], 0.2)}


@_hard("y ~ c + a*exp(-k*x); a, c ~ normal(0, 3); log(k) ~ normal(0, 1)")
def slow_decay(rng: Generator) -> Columns:
    x = rng.uniform(0, 1, 25)
    return {"x": x, "y": rng.normal(1 + 2 * np.exp(-0.8 * x), 0.08)}


@_hard("y | cumulative ~ x + (1|g)")
def sparse_ratings(rng: Generator) -> Columns:
    g, x = _levels(10, 5), rng.normal(size=50)
    felt = rng.normal(0, 2, 10)[g] + x + rng.logistic(size=50)
    return {"g": g, "x": x, "y": np.digitize(felt, np.quantile(felt, [0.06, 0.12, 0.3])) + 1}


@_hard("y | student ~ x + (1|g)")
def heavy_tails(rng: Generator) -> Columns:
    g, x = _levels(5, 6), rng.normal(size=30)
    return {"g": g, "x": x, "y": rng.normal(0, 0.7, 5)[g] + 0.5 * x + rng.standard_t(2, 30)}


@_hard("y | shifted_lognormal ~ x + (1|g)")
def few_response_times(rng: Generator) -> Columns:
    g, x = _levels(10, 6), rng.normal(size=60)
    return {"g": g, "x": x, "y": 0.3 + rng.lognormal(rng.normal(-1, 0.3, 10)[g] + 0.1 * x, 0.3)}
