"""What holds on a table whose rows repeat, where cells are shared and rows are merged.

One draw at a time, the evaluator computes every row by itself, and so is independent of both.
"""

import numpy as np
import pandas as pd
from agreement import Built, assert_same_density, variables
from matrix.laws import by_row, started_at_truth
from matrix.models import design, simulated_on
from numpy.testing import assert_allclose

from stangen.optimize.records import Options

COPIES, DRAWS = 6, 8
GRIDS = {"x": 3, "z": 2, "u": 4, "v": 4, "size": 5, "error": 5, "share": 5}
CHANGED = [*GRIDS, "item", "grade", "cond", "side", "flag", "n", "w", "top"]


def coarsened(values, count, lowest=0.0):
    """Down to one of a few of its own values. The highest stays, as it may be a point mass."""
    grid = np.nanquantile(values, np.linspace(lowest, 1, count + 1), method="lower")
    lowered = grid[np.searchsorted(grid, values, side="right") - 1]
    return values.mask(values >= grid[0], lowered)


def repeating_design():
    """For each column, some rows differ from their copies in that column alone."""
    rng, once = np.random.default_rng(0), design(5)
    once = once.assign(**{name: coarsened(once[name], count) for name, count in GRIDS.items()})
    copies = (once.assign(trial=once.trial + 12 * copy) for copy in range(COPIES))
    table = pd.concat(copies).sort_values(["subject", "trial"], ignore_index=True)
    changed = rng.choice(len(table), (len(CHANGED), 4), replace=False)
    for name, rows in zip(CHANGED, changed, strict=True):
        for row in rows:
            table.loc[row, name] = rng.choice(table[name][table[name] != table[name][row]])
    return table


def repeating_tables(row):
    """As simulated; and with few values of a continuous outcome too, so that whole rows repeat."""
    spec = row.model.compiled.spec
    # Among copies, a recorded outcome seems to explain the other columns.
    table = repeating_design().drop(
        columns=[o.name for o in spec.scored if o.latent], errors="ignore"
    )
    table = simulated_on(row, table).sample(frac=1, random_state=0, ignore_index=True)
    yield table
    outcome = spec.outcome("y")
    # A uniform value that is lowered may leave its row's support.
    if not (
        outcome.family.support.is_discrete or outcome.cbind or outcome.family.name == "uniform"
    ):
        # Times that tie at the fastest are refused.
        exact = coarsened(table.y.where(table.kind == 0), 2, lowest=0.1)
        yield table.assign(y=exact.fillna(table.y))


def shared_cells_and_merged_rows_change_no_density(row):
    for table in repeating_tables(row):
        model = started_at_truth(row, "auto", table=table, truth=table.attrs["truth"])
        built = assert_same_density(Built(model), points=2, scatter=0.01)
        each = [built.values(built.point(seed, scatter=0.01)) for seed in range(DRAWS)]
        together = {name: np.concatenate([values[name] for values in each]) for name in each[0]}
        alone = np.concatenate([by_row(model, values) for values in each[:2]])
        assert_allclose(by_row(model, together)[:2], alone, atol=1e-9)
        spec = model.compiled.spec
        if not (spec.latents or any(outcome.by for outcome in spec.scored)):
            built = Built(model, Options(generate=("log_lik",)))
            point = built.point(0, scatter=0.01)
            generated = variables(built.stan, point)["log_lik"]
            expected = by_row(model, built.values(point))
            assert_allclose(generated[generated != 0], expected[expected != 0], atol=1e-6)


LAWS = [shared_cells_and_merged_rows_change_no_density]
SLOW_LAWS = []
