"""The example races: their designs and values, and their likelihoods as plain loops."""

from math import exp, isnan, log, nan

import numpy as np
from models.race_loops import Ballistic, Wald, density
from scipy.special import expit

import stangen

BALLISTIC = {"urgency": 2.0, "sensitivity": 0.8, "B": 0.6, "A": 0.5, "t0": 0.25}
BALLISTIC |= {"sd_subject__urgency": 0.4, "sd_subject__sensitivity": 0.3, "sd_subject__B": 0.25}
LEARNING = {"urgency": 1.0, "beta": 2.5, "alpha": 0.3, "b": 1.3, "t0": 0.25}
LEARNING |= {"sd_subject__alpha": 0.7, "sd_subject__beta": 0.7, "sd_subject__b": 0.2}


def design(subjects, trials):
    table = stangen.design(subject=subjects, trial=trials)
    return table.assign(evidence=np.random.default_rng(0).choice([-1, -0.5, 0.5, 1], len(table)))


def ballistic_race(rows, own):
    for row in rows:
        start, pull = own("A", row), own("sensitivity", row) * row.evidence
        drifts = (own("urgency", row) - pull, own("urgency", row) + pull)
        racers = [Ballistic(drift, start + exp(own("log_B", row)), start) for drift in drifts]
        time = row.rt - own("t0", row)
        yield nan if isnan(time) else log(density(racers, row.response == "right", time))


def learning_race(rows, own):
    q = np.zeros(3)
    for row in rows:
        if isnan(row.rt):
            yield nan
            continue
        drifts, chosen = own("urgency", row) + own("beta", row) * q, int(row.choice) - 1
        racers = [Wald(drift, exp(own("log_b", row))) for drift in drifts]
        yield log(density(racers, chosen, row.rt - own("t0", row)))
        q[chosen] += expit(own("logit_alpha", row)) * (row.reward - q[chosen])
