"""The designs and true values of the example models that have values for each option."""

import itertools

import numpy as np
from models import option_loops as loops

import stangen


def drifting_chances(subjects, trials):
    table, rng = stangen.design(subject=subjects, trial=trials), np.random.default_rng(0)
    starts = rng.uniform(0, 2 * np.pi, (4, subjects))[:, table.subject - 1]
    chances = 0.5 + 0.4 * np.sin(starts + table.trial.to_numpy() / 12)
    return table.assign(**dict(zip(["p_11", "p_12", "p_21", "p_22"], chances, strict=True)))


def plain_trials(subjects, trials):
    return stangen.design(subject=subjects, trial=trials)


def symbol_pairs(subjects, trials):
    table, rng = plain_trials(subjects, trials), np.random.default_rng(0)
    is_learning = (table.trial <= 2 * trials // 3).to_numpy()
    learned = rng.choice([["A", "B"], ["C", "D"], ["E", "F"]], len(table))
    every = rng.choice(list(itertools.combinations("ABCDEF", 2)), len(table))
    left, right = rng.permuted(np.where(is_learning[:, None], learned, every), axis=1).T
    return table.assign(phase=np.where(is_learning, "learning", "transfer"), left=left, right=right)


def three_payoffs(subjects, trials):
    rng = np.random.default_rng(0)
    payoffs = rng.normal(size=(3, subjects, trials)) + rng.normal(
        0, 0.1, (3, subjects, trials)
    ).cumsum(axis=2)
    columns = {f"payoff_{k}": x.ravel().round(2) for k, x in enumerate(payoffs, 1)}
    return plain_trials(subjects, trials).assign(**columns)


def spreads(**values):
    return {f"sd_subject__{name}": value for name, value in values.items()}


CASES = (
    {
        "name": "two_step",
        "design": drifting_chances,
        "size": (12, 150),
        "values": {"alpha": 0.5, "w": 0.6, "beta": 5} | spreads(alpha=0.6, w=0.5, beta=0.4),
        "loop": loops.two_step,
        "missed": ("first", "stage", "second", "reward"),
    },
    {
        "name": "iowa_gambling",
        "design": plain_trials,
        "size": (20, 100),
        "values": {"alpha": 0.25, "rho": 0.5, "lambda": 1.2, "beta": 2.5}
        | spreads(alpha=0.6, rho=0.3, beta=0.4, **{"lambda": 0.5}),
        "loop": loops.iowa_gambling,
        "missed": ("deck", "net"),
    },
    {
        "name": "probabilistic_selection",
        "design": symbol_pairs,
        "size": (16, 180),
        "values": {"alpha_gain": 0.35, "alpha_loss": 0.15, "beta": 5}
        | spreads(alpha_gain=0.6, alpha_loss=0.6, beta=0.4),
        "loop": loops.probabilistic_selection,
        "missed": ("choice", "reward"),
        "fixed": "phase",
    },
    {
        "name": "counterfactual",
        "design": three_payoffs,
        "size": (12, 120),
        "values": {"alpha": 0.4, "eta": 0.15, "beta": 2, "bonus": [0, 0.5, -0.4]}
        | spreads(alpha=0.6, eta=0.5, beta=0.4),
        "loop": loops.counterfactual,
        "missed": ("choice",),
    },
)
