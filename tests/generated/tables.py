"""A tiny table with predictors of every kind, and an outcome for every support."""

import numpy as np
import pandas as pd

SUBJECTS, TRIALS = 4, 8
OPTIONS = ["down", "left", "up"]

_APART = np.abs(np.subtract.outer(range(5), range(5)))
KINSHIP = pd.DataFrame(1.5 * 0.6**_APART, [3, 1, 5, 4, 2], [3, 1, 5, 4, 2])
"""A known covariance of the grades, with one level that the table lacks."""


def table(seed):
    rng, size = np.random.default_rng(seed), SUBJECTS * TRIALS
    subject = np.repeat(np.arange(SUBJECTS), TRIALS)

    def each_of(*levels):
        return rng.permuted(np.resize(levels, size))

    def zeroed(values):
        return values * each_of(0, 1, 1, 1)

    columns = {
        # Groups and factors
        "subject": subject + 1,
        "trial": np.tile(np.arange(TRIALS), SUBJECTS) + 1,
        "lab": np.where(subject % 2, "north", "south"),
        "item": each_of(1, 2, 3),
        "grade": each_of(1, 2, 3, 4),
        "site": rng.permuted(["lone", *np.resize(["east", "west", "hill"], size - 1)]),
        "cond": each_of("a", "b", "c"),
        "side": each_of("near", "far"),
        "flag": each_of(True, False),
        "arm": each_of(1, 2, 3),
        "dose": each_of(0, 1, 2, 3),
        # Numbers
        **{name: rng.normal(0, 0.7, size) for name in ("x", "z", "u", "noisy", "noisy2", "patchy")},
        **{name: rng.uniform(0.3, 0.9, size) for name in ("size", "share", "error")},
        "trait": rng.normal(size=SUBJECTS)[subject],
        "trait_error": rng.uniform(0.3, 0.6, SUBJECTS)[subject],
        "reward": each_of(0, 1, 1),
        # For additions
        "n": rng.integers(7, 10, size),
        "w": each_of(0, 0.5, 1, 1, 2),
        "repeats": each_of(0, 1, 1, 1),
        "kept": each_of(True, True, True, True, False),
        "late": each_of(0, 0, 1),
        "status": each_of(-1, 0, 0, 0, 1, 2),
        "top": each_of(12, 15, np.inf),
        "response": each_of(0, 1),
        "winner": each_of(*OPTIONS),
        # Outcomes
        **{name: rng.normal(0.5, 0.8, size) for name in ("y", "y2", "y3")},
        "rt": 0.3 + rng.lognormal(-0.5, 0.4, size),
        "amount": zeroed(rng.lognormal(0, 0.4, size)),
        "angle": rng.vonmises(0.3, 3, size),
        "portion": rng.uniform(0.1, 0.9, size),
        "cover": zeroed(rng.uniform(0.1, 0.9, size)),
        "slider": each_of(*np.linspace(-0.2, 1.2, size)).clip(0, 1),
        "choice": each_of(0, 1),
        "k": each_of(0, 1, 2, 3, 3, 4, 5, 6),
        "count": each_of(0, 0, 1, 1, 2, 3, 4, 7),
        "rating": each_of(1, 2, 3, 4),
        "option": each_of(*OPTIONS),
    }
    found = pd.DataFrame(columns)
    found[["k1", "k2", "k3"]] = rng.multinomial(found.n, [0.5, 0.3, 0.2])
    found[["p1", "p2", "p3"]] = rng.dirichlet([4, 3, 2], size)
    found.loc[(found.slider == 1) | (found.k == 6), "late"] = 0  # nothing lies beyond those
    found["patchy"] = found.patchy.mask(each_of(True, *[False] * 7))
    found["answer"] = found.response.mask(found.late == 1)
    found["first_home"] = found.winner.mask(found.late == 1)
    for chosen in ("option", "winner"):
        other = [rng.choice([o for o in OPTIONS if o != own]) for own in found[chosen]]
        is_first = each_of(True, False)
        found[f"{chosen}_a"] = np.where(is_first, found[chosen], other)
        found[f"{chosen}_b"] = np.where(is_first, other, found[chosen])
    return found


def repeating(seed):
    """Four copies of the predictors, so that a program shares cells and merges rows.

    Two of the copies have the same outcomes. In each predictor, one cell differs from its copies.
    """
    first, rng = table(seed), np.random.default_rng(seed)
    predictors = first.loc[:, "item":"top"].drop(columns=["trait", "trait_error", "late"])
    copies = [first, first, *(table([seed, k]).assign(**predictors) for k in (1, 2))]
    found = pd.concat(copies, ignore_index=True)
    for name in predictors:
        row, other = rng.choice(len(found), 2)
        found.loc[row, name] = found.loc[other, name]
    return found.assign(trial=found.groupby("subject").cumcount() + 1)


def in_pairs(table):
    """Each row twice, for an outcome that is scored once for each `subject:pair`."""
    doubled = table.assign(pair=table.trial).loc[table.index.repeat(2)].reset_index(drop=True)
    return doubled.assign(trial=doubled.groupby("subject").cumcount() + 1)


def with_gaps(table, columns, rng):
    """Two cells of each column made missing."""
    table = table.copy()
    for name in columns:
        table[name] = table[name].mask(table.index.isin(rng.sample(list(table.index), 2)))
    return table
