"""Small simulated tables, with a column of every kind."""

import numpy as np
import pandas as pd


def mixed(seed=0, subjects=12, trials=10):
    rng = np.random.default_rng(seed)
    size = subjects * trials
    subject = np.repeat(np.arange(subjects), trials)
    x, z = rng.normal(size=(2, size))
    effect = rng.normal(size=subjects)[subject]
    eta = 0.3 + 0.5 * x + effect
    p = 1 / (1 + np.exp(-eta))
    return pd.DataFrame(
        {
            "subject": subject + 1,
            "trial": np.tile(np.arange(trials), subjects) + 1,
            "lab": np.array(["north", "south", "west"])[subject % 3],
            "item": rng.integers(1, 5, size),
            "cond": rng.choice(["a", "b", "c"], size),
            "side": rng.choice(["left", "right"], size),
            "flag": rng.random(size) < 0.5,
            "x": x,
            "z": z,
            "size": rng.uniform(0.5, 2, size),
            "share": rng.uniform(0.05, 0.95, size),
            "y": eta + rng.normal(size=size),
            "y2": 0.5 * eta + rng.normal(size=size),
            "rt": 0.3 + rng.lognormal(-0.5 + 0.2 * eta, 0.4),
            "choice": rng.binomial(1, p),
            "other": rng.binomial(1, 0.7, size),
            "reward": rng.binomial(1, 0.6, size),
            "arm": rng.integers(1, 4, size),
            "n": np.full(size, 8),
            "k": rng.binomial(8, p),
            "count": rng.poisson(np.exp(0.5 * eta + 0.5)),
            "rating": np.digitize(eta + rng.logistic(size=size), [-1, 0.3, 1.5]) + 1,
            "confidence": np.clip(rng.beta(3 * p + 1, 4 - 3 * p) * 1.5 - 0.25, 0, 1),
            "censored": rng.choice([-1, 0, 0, 0, 1, 2], size),
        }
    )


def with_gaps(table, *columns, seed=0):
    """A tenth of each column's cells made missing, and the rows shuffled."""
    rng, table = np.random.default_rng(seed), table.copy()
    for name in columns:
        table[name] = table[name].mask(rng.random(len(table)) < 0.1)
    return table.sample(frac=1, random_state=seed)
