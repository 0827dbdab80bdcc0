"""The example of a processing tree: its design and its plain loop."""

from math import isnan, nan

from scipy import stats
from scipy.special import expit

import stangen

VALUES = {
    "logit_detect": -0.2,
    "b_detect_deep": 1.0,
    "logit_doubt": -1.0,
    "logit_guess": 0.3,
    "sd_subject__detect": 0.7,
    "sd_subject__doubt": 0.6,
    "sd_subject__guess": 0.6,
}


def lists(subjects, items):
    return stangen.design(subject=subjects, deep=[0, 1], studied=[0, 1], trial=2, n=[items])


def two_high_threshold(rows, own):
    for row in rows:
        detect = expit(own("logit_detect", row) + own("b_detect_deep", row) * row.deep)
        doubt, guess = (expit(own(name, row)) for name in ("logit_doubt", "logit_guess"))
        chances = {"old": 0.0, "unsure": 0.0, "new": 0.0}
        chances["old" if row.studied else "new"] += detect
        chances["unsure"] += (1 - detect) * doubt
        chances["old"] += (1 - detect) * (1 - doubt) * guess
        chances["new"] += (1 - detect) * (1 - doubt) * (1 - guess)
        counts = [getattr(row, answer) for answer in chances]
        is_missed = isnan(sum(counts))
        yield nan if is_missed else stats.multinomial.logpmf(counts, row.n, [*chances.values()])
