"""A check of a large table takes its statistics a few replicates at a time."""

import pandas as pd
from made_up import LEARNER, made_up
from sample_tables import mixed

from stangen.analysis import replication, statistics


def test_a_check_is_the_same_in_parts(monkeypatch):
    table = mixed(subjects=4, trials=10)
    fits = [made_up(text, table) for text in ("y ~ x", LEARNER)]
    asked = [(fit, by) for fit in fits for by in (None, "choice")]
    expected = [fit.check(by=by, draws=10).table for fit, by in asked]
    whole, sizes = statistics._statistics, []

    def counted(rows, sample):
        sizes.append(sample.values.size)
        return whole(rows, sample)

    monkeypatch.setattr(replication, "_CELLS", 3 * len(table))
    monkeypatch.setattr(statistics, "_statistics", counted)
    for (fit, by), in_one in zip(asked, expected, strict=True):
        pd.testing.assert_frame_equal(fit.check(by=by, draws=10).table, in_one)
    assert max(sizes) <= 3 * len(table)
