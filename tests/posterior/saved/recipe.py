"""How the fits here were made: run this under the release that saves them, and name a folder.

0.1.0/ has every model. For a later format, name some of them after the folder.
They are never made again, since they stand for the files that people have saved. The later models
are ones that 0.1.0 fitted, and that would now be read in another way or refused.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import stangen

LEARNER = """
sequence trial | subject
state q[arm] = 0 -> q[arm] + alpha*(reward - q[arm])
logit(alpha), log(beta) ~ normal(0, 1)
"""
MODELS = {
    "regression": "y ~ x*cond + scale(z) + (x | subject); sigma ~ side",
    "splines": "y ~ bs(x, df=4) + poly(z, 2) + C(cond, sum)",
    "nonlinear": "k | trials(n) ~ exp(b)*(x - a); a, b ~ 1 + (1 | subject); a, b ~ normal(0, 1);"
    "sd_* ~ normal(0, 1)",
    "ordinal": "rating | cumulative(probit) ~ x + (1 | subject); disc ~ 0 + z",
    "nominal": "cond ~ x",
    "censored": "rt | weibull + cens(censored, rt + 1) + trunc(lb=0.1) + weights(size) ~ x",
    "states": "arm ~ categorical(softmax(beta*q)); logit(alpha) ~ 1 + (1 | subject)" + LEARNER,
    "copula": "choice ~ x; rt | shifted_lognormal ~ x; confidence | ordered_beta ~ choice;"
    "copula(choice, rt, confidence); ndt_rt ~ 1 + (1 | subject)",
    "contaminant": "rt ~ mixture(w, shifted_lognormal(mu), uniform(lower=0, upper=9)); mu ~ x;"
    "params w; ndt1 ~ side",
    "mixture_by_group": "choice ~ mixture(w, bernoulli(0.5), bernoulli(inv_logit(beta*x)),"
    " by=subject); params w",
    "ndt_formula": "rt | shifted_lognormal ~ side; ndt ~ side + (1 | subject)",
    "ndt_in_a_bar": "rt | wiener + dec(choice) ~ x + (1 + ndt | subject)",
    "ndt_with_others": "rt | wiener + dec(choice) ~ x\nbs, ndt ~ 1 + side  # both\n"
    "logit_ndt ~ normal(0, 1)",
    "ndt_beside_fastest": "rt | shifted_lognormal ~ fastest; ndt ~ side",
    "three_weights": "y ~ mixture(w1, w2, gaussian(-1, sigma=1), gaussian(m, sigma=1),"
    " gaussian(2, sigma=1)); params w1, w2; m ~ normal(0, 1)",
    "three_weights_written": "y ~ mixture(w1, w2, gaussian(-1, sigma=1), gaussian(m, sigma=1),"
    " gaussian(2, sigma=1)); w1, w2 ~ beta(2, 6); m ~ normal(0, 1)",
    "rescaled_probabilities": "arm ~ categorical(lapse/2 + (1 - lapse)*softmax(beta*q));"
    "lapse ~ beta(2, 2)" + LEARNER,
    "repeated_score": "choice ~ x + (1 | subject); score | gaussian ~ 1",
    "term_in_two_bars": "y ~ x*z + (0 + x:z | subject) + (0 + z:x | subject)",
    "term_spelled_otherwise": "y ~ x*z + (z:x | subject)",
    "spaced_index": "arm ~ categorical(softmax(beta*q[side])); sequence trial | subject;"
    "state q[side,arm] = 0 -> reward; beta ~ normal(0, 1)",
    "chained_comparison": "y ~ factor((z > 0) == (k > 9 or size > 1)) + scale((z > 0) != (k > 4))",
    "declared_truth": "hit ~ x + hit_before",
    "declared_boundary": "rt | wiener + dec(boundary) ~ x",
    "rating_code": "coded_rating | cumulative ~ x",
    "unordered_rating": "pain | cumulative ~ x",
    "null_level": "key ~ x",
    "two_prices": "price ~ x",
    "decimal_labels": "y ~ x + (1 | item)",
}
SINCE_FORMAT_3 = {
    "monotonic": "y ~ mo(rating)*x + (mo(rating) | subject); simo_* ~ dirichlet(2)",
    "hyperprior": "k | geometric ~ x + z; b_* ~ normal(0, 2*tau); log(tau) ~ normal(0, 1)",
    "not_optimized": MODELS["states"],
    "splines_in_cs": "rating | sratio ~ cs(bs(z, df=4) + ns(y, df=2) + poly(size, 2));"
    "b_* ~ normal(0, 1)",
    "lagged_cells": "rt | shifted_lognormal ~ 1; sequence trial | subject;"
    "logit(ndt/fastest()) ~ lag(side)",
    "weights_as_cells": "rt | shifted_lognormal ~ 1;"
    "logit(ndt/fastest()) ~ (1 | mm(subject, arm, weights=cbind(size, n)))",
    "computed_cells": "rt | shifted_lognormal ~ 1; logit(ndt/fastest()) ~ factor(k > 4)",
    "option_around_group": "y ~ x + (1 | factor(subject, levels=2))",
}


def table():
    rng, size = np.random.default_rng(0), 24
    x, z = rng.normal(size=(2, size))
    subject = np.repeat(np.arange(4), 6)
    columns = {
        "subject": subject + 1,
        "trial": np.tile(np.arange(6), 4) + 1,
        "x": np.where(np.arange(size) == 7, np.nan, x),
        "z": z,
        "cond": ["a", "b", "c"] * 8,
        "side": ["left", "left", "right", "right"] * 6,
        "y": x + rng.normal(size=size),
        "rt": 0.3 + rng.lognormal(-0.5, 0.4, size),
        "choice": rng.integers(0, 2, size),
        "arm": rng.integers(1, 4, size),
        "reward": rng.integers(0, 2, size),
        "n": 8,
        "k": rng.binomial(8, 0.5, size),
        "rating": rng.integers(1, 5, size),
        "confidence": np.clip(rng.uniform(-0.2, 1.2, size), 0, 1),
        "censored": rng.choice([-1, 0, 0, 1, 2], size),
        "size": rng.uniform(0.5, 2, size),
        "fastest": rng.normal(size=size),
        "score": rng.normal(size=4)[subject],
        "hit": pd.Categorical(rng.random(size) < 0.7, [True, False]),
        "hit_before": pd.Categorical(rng.random(size) < 0.5, [True, False]),
        "boundary": pd.Categorical(rng.choice(["upper", "lower"], size), ["upper", "lower"]),
        "coded_rating": [1, 2, 3, 4, 2, 3, 1, 99] * 3,
        "pain": pd.Categorical(["low", "medium", "high"] * 8),
        "key": ["f", "j", "j", "f", "f", "null"] * 4,
        "price": [19.99, 24.5] * 12,
        "item": ["1.1", "1.2", "1.10", "1.20"] * 6,
        "unused": ["kept"] * size,
    }
    return pd.DataFrame(columns)


def answers(fit):
    """Averages over the draws, so that a change in any draw shows."""
    new_rows = fit.model.data.iloc[:12].assign(x=0.25, z=-0.5)
    found = {"log_likelihood": fit.log_likelihood(), "new_rows": fit.log_likelihood(new_rows)}
    for name, rows in (("fitted", None), ("predicted", new_rows)):
        means = fit.predict(rows)
        each = means if isinstance(means, xr.Dataset) else {means.name: means}
        found |= {f"{name} {outcome}": draws for outcome, draws in each.items()}
    found = {name: draws.mean(["chain", "draw"]).values.tolist() for name, draws in found.items()}
    return found | {"estimates": fit.summary(groups=True)["mean"].to_dict()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:] or MODELS:
        plain = {"optimize": False} if name == "not_optimized" else {}
        model = stangen.Model((MODELS | SINCE_FORMAT_3)[name], table(), **plain)
        fit = model.fit(chains=2, draws=10, warmup=100, progress=False)
        fit.save(folder / f"{name}.nc")
        expected = answers(fit) | {"priors": fit.model.priors["prior"].tolist()}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
