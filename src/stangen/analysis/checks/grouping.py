"""Reads a check's `by`, and lists the rows that each data set has in each of its cells."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stangen.analysis.checks.cells import Cells, Split
from stangen.analysis.options import level_text
from stangen.analysis.quantities import read_expression
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.splitting import column
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import dims_text
from stangen.numeric.missed import empty_columns
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel

_MOST_NEW_CELLS = 1000
"""That only replicates have."""


@dataclass(frozen=True, eq=False)
class Members:
    """A level's rows, and for each data set which of those are in it: (sets, rows)."""

    at: Array
    observed: Array
    drawn: Array


def members(
    splits: Sequence[Split], observed: Sequence[Array], drawn: Sequence[Array], at: Array
) -> dict[str, Members]:
    """For each cell that some data set has, given each split's codes on the rows `at`."""
    cells, every = Cells(splits), np.ones((1, at.size), dtype=bool)
    in_data = cells.of_rows(observed, every)
    most = len(cells) + _MOST_NEW_CELLS
    has_level = np.asarray(np.isfinite(np.broadcast_arrays(every, *drawn)).all(axis=0))
    in_replicates = cells.of_rows(drawn, has_level)
    if len(cells) > most:
        raise StangenError(f"by= makes {len(cells):,} cells in the replicates.", fix="Add bins=10.")
    pairs = np.unique(np.concatenate([in_data, in_replicates]) * at.size + np.arange(at.size))
    numbers, places = np.divmod(pairs, at.size)
    starts = np.searchsorted(numbers, np.arange(len(cells) + 1))
    own = [places[start:end] for start, end in itertools.pairwise(starts)]
    order, levels, _ = cells.in_order()
    return {
        ":".join(map(level_text, cell)): Members(
            at[own[number]],
            in_data[:, own[number]] == number,
            in_replicates[:, own[number]] == number,
        )
        for number, cell in zip(order, levels, strict=True)
    }


def read_text(asked: PredictionRows, text: str, *, may_be_text: bool = False) -> ex.Expr:
    """An expression in the names of the model and of its summary."""
    fit = FittedModel(asked.compiled, asked.frame, asked.posterior)
    return read_expression(fit, text, may_be_text=may_be_text)


def read_by(asked: PredictionRows, name: str) -> ex.Expr | None:
    """What each replicate computes for itself; None for a column that they all share."""
    spec = asked.spec
    if name in spec.outcome_columns:
        return ex.Column(name)
    is_computed = spec.readings.get(name) in ("state", "definition", "parameter")
    if not is_computed and (name in map(str, asked.frame.columns) or name.isidentifier()):
        column(asked.frame, name)
        return None
    _refuse_list(name)
    expr = read_text(asked, name, may_be_text=True)
    if expr.dims:
        along = dims_text(expr.dims)
        raise StangenError(
            f"{name} has a value for each level of '{along}', so it cannot split the rows.",
            fix=f"Name one of them, such as {name}[{along}].",
        )
    if not any(isinstance(part, ex.Column | ex.Position | ex.Read) for part in spec.walk([expr])):
        cause = f"{name} is the same on every row, so it cannot split them."
        raise StangenError(cause, fix="Name a column, an outcome, a state or a definition.")
    return expr


def _refuse_list(text: str) -> None:
    if re.fullmatch(r"[\w\s.]+(,[\w\s.]+)+", text):
        names = [name.strip() for name in text.split(",")]
        flags = " ".join(f"--by {name}" for name in names)
        raise StangenError(
            f"'{text}' is several names in one.", fix=f"Write by={names!r}, or repeat --by: {flags}"
        )


def refuse_censoring(fitted: TableScope, name: str, expr: ex.Expr, *, free: bool) -> None:
    """A level that depends on what was censored would hold other rows in the data."""
    spec = fitted.spec
    used = set(spec.columns([expr], history=free))
    for outcome in (outcome for outcome in spec.scored if "cens" in outcome.additions):
        if used & {outcome.name, *spec.marks(outcome)}:
            raise StangenError(
                f"'{name}' depends on how '{outcome.name}' was censored, so a check cannot "
                "compare its levels like with like.",
                fix="Split by another column.",
            )
        if emptied := used & empty_columns(fitted, outcome):
            raise StangenError(
                f"'{name}' has no level on a missed trial, where '{min(emptied)}' is empty.",
                fix="Name a statistic, and each data set leaves out its own missed trials: "
                'statistic="median"',
            )
