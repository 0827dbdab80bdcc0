"""The example with hidden states: its design, and its likelihood as a plain loop."""

from math import exp, isnan, log, nan

import numpy as np
from scipy.special import expit

import stangen

VALUES = {"beta": 3.0, "sd_subject__beta": 0.4, "stay_engaged": 0.97, "stay_lapsing": 0.9}


def design(subjects, trials):
    table = stangen.design(subject=subjects, trial=trials)
    return table.assign(evidence=np.random.default_rng(0).choice([-2, -1, 1, 2], len(table)))


def lapsing(rows, own):
    stay, stay_away = (expit(own.truth[f"logit_stay_{name}"]) for name in ("engaged", "lapsing"))
    engaged = (1 - stay_away) / (2 - stay - stay_away)
    for row in rows:
        if isnan(row.choice):
            yield nan
        else:
            p = expit(exp(own("log_beta", row)) * row.evidence)
            as_engaged = engaged * (p if row.choice else 1 - p)
            either = as_engaged + (1 - engaged) / 2
            engaged = as_engaged / either
            yield log(either)
        engaged = engaged * stay + (1 - engaged) * (1 - stay_away)
