"""Fills in censored values from the model, for a check whose replicates cannot be censored."""

import functools

import numpy as np

from stangen.analysis.averaging import addition
from stangen.analysis.rows import PredictionRows
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.numeric.likelihood import outcome_distribution
from stangen.numeric.states import TableScope


def filled_in(asked: PredictionRows, outcome: Outcome, recorded: Array, censored: Array) -> Array:
    """The data, with each censored value drawn from the model within its known interval.

    A censoring time is no observation, and the rows that escaped censoring are no fair sample.
    """
    filled = asked.map(functools.partial(_draw_within, asked, outcome, censored))[0]
    completed = np.tile(recorded, (len(filled), 1))
    completed[:, censored] = filled
    return completed


@np.errstate(all="ignore")
def _draw_within(asked: PredictionRows, outcome: Outcome, at: Array, table: TableScope) -> Array:
    y, kind = table.by_row(outcome.response)[None, at], addition(table, outcome, "cens", 0.0)[at]
    end = np.where(kind == 2, addition(table, outcome, "cens_upper", np.nan)[at], np.inf)
    lower, upper = np.where(kind == -1, -np.inf, y), np.where(kind == -1, y, end)
    distribution = outcome_distribution(table.subset(at), asked.with_membership(table, outcome))
    below, through = np.exp(distribution.log_cdf(lower)), np.exp(distribution.log_cdf(upper))
    u = below + asked.rng.random((table.draws, at.size)) * (through - below)
    drawn = np.clip(distribution.quantile(np.clip(u, 1e-300, 1 - 1e-15)), lower, upper)
    return np.where(np.isfinite(drawn), drawn, y)
