"""A table's recorded history, against plain loops."""

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric.states import TableScope


def test_states_step_together_through_unequal_shuffled_sequences():
    rng = np.random.default_rng(1)
    lengths = {"a": 3, "b": 9, "c": 1, "d": 6}
    rows = [(name, trial) for name, length in lengths.items() for trial in range(length)]
    table = pd.DataFrame(rows, columns=["subject", "trial"])
    table = table.assign(x=rng.normal(size=19), y=rng.normal(size=19), arm=rng.integers(1, 4, 19))
    table = table.sample(frac=1, random_state=1).reset_index(drop=True)
    text = """y ~ gaussian(one + other + q[arm]); sequence trial | subject; params rate
        state one = rate -> other
        state other = 1 -> one
        state q[arm] = 0 -> max(q) + one*x else rate*q"""
    bound, rates = stangen.Model(text, table).compiled.bound, np.array([0.3, -0.8])
    (name,) = bound.layout.coefficients["rate", ()]
    scope = TableScope(bound.layout, bound.rows, {name: rates})
    found = scope.value(bound.layout.spec.outcomes[0].components[0].arguments["mu"])
    for draw, rate in enumerate(rates):
        for _, own in table.sort_values("trial").groupby("subject"):
            one, other, q = rate, 1.0, np.zeros(3)
            for row in own.itertuples():
                assert found[draw, row.Index] == pytest.approx(one + other + q[row.arm - 1])
                chosen, q = q.max() + one * row.x, rate * q
                q[row.arm - 1], one, other = chosen, other, one
