"""Large tables are taken a few draws at a time."""

import numpy as np
import pandas as pd
from made_up import LEARNER, made_up
from sample_tables import mixed

from stangen.analysis.checks import family_statistics, samples
from stangen.analysis.rows.encoding import prediction_rows


def test_a_check_is_the_same_in_parts(monkeypatch):
    table = mixed(subjects=4, trials=10)
    fits = [made_up(text, table) for text in ("y ~ x", LEARNER)]
    asked = [(fit, by) for fit in fits for by in (None, "choice")]
    expected = [fit.check(by=by, draws=10).table for fit, by in asked]
    whole, sizes = family_statistics._statistics, []

    def counted(rows, sample):
        sizes.append(sample.values.size)
        return whole(rows, sample)

    monkeypatch.setattr(samples, "_CELLS", 3 * len(table))
    monkeypatch.setattr(family_statistics, "_statistics", counted)
    for (fit, by), in_one in zip(asked, expected, strict=True):
        pd.testing.assert_frame_equal(fit.check(by=by, draws=10).table, in_one)
    assert max(sizes) <= 3 * len(table)


def test_a_longer_sequence_is_stepped_through_no_more_often():
    def chunks(trials):
        table = {"subject": [1] * trials, "trial": range(trials)}
        table |= {"choice": np.arange(trials) % 2, "reward": np.arange(trials) % 3 // 2}
        sizes = []
        prediction_rows(made_up(LEARNER, table, draws=600)).map(
            lambda scope: sizes.append(scope.draws) or np.zeros((1, 1))
        )
        return sizes

    assert chunks(1000) == chunks(4000) == [500, 500, 200]
