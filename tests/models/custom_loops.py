"""The plain loop of the example model whose density is written out."""

from math import exp, isnan, nan

from scipy import stats


def log_logistic_rt(rows, own):
    for row in rows:
        typical = exp(own("log_typical", row) + own("b_typical_difficulty", row) * row.difficulty)
        known = stats.fisk(exp(own("log_steepness", row)), own("shift", row), typical)
        yield nan if isnan(row.rt) else known.logpdf(row.rt)
