"""The data that tells the Stan copula which rows share a pattern, and the call that passes it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.distributions.copula import ABOVE, BELOW, BETWEEN, MISSING, POINT
from stangen.numeric.likelihood import copula_kinds
from stangen.stan.inputs import Inputs

# Name, Stan type and meaning of each data declaration, in order.
MARGINS = ("N_margins", "int<lower=2>", "outcomes in the copula")
LAYOUT = (
    ("N_patterns", "int<lower=0>", "patterns of points, intervals and missing outcomes"),
    ("interval_sides", "array[N_margins] vector[N]", "-1 where there is only a lower end, else 1"),
    ("pattern_rows", "array[N] int", "the rows, sorted by pattern"),
    ("pattern_outcomes", "array[N_patterns, N_margins] int", "point, two-sided, one-sided, none"),
    ("pattern_counts", "array[N_patterns, 5] int", "start, rows; last point, two-sided, one-sided"),
)
LATENT = ("N_latent", "int<lower=0>", "intervals beyond two on a row")

# The order in which a pattern takes its outcomes. Two-sided intervals cost the most in the exact
# bivariate step, which takes the last two.
_RANKS = {POINT: 0, BETWEEN: 1, BELOW: 2, ABOVE: 2, MISSING: 3}


def copula_layout(kinds: Array) -> dict[str, int | Array]:
    """The values of LAYOUT for `kinds` (outcomes, rows), and the number of uniforms, N_latent."""
    ranks = np.array([_RANKS[kind] for kind in sorted(_RANKS)])[kinds.T]
    patterns, pattern_of, sizes = np.unique(ranks, axis=0, return_inverse=True, return_counts=True)
    lasts = [(patterns <= _RANKS[kind]).sum(axis=1) for kind in (POINT, BETWEEN, BELOW)]
    counts = np.column_stack([np.cumsum(sizes) - sizes + 1, sizes, *lasts])
    observed = lasts[-1] > 0
    return {
        "N_patterns": int(observed.sum()),
        "interval_sides": np.where(kinds == ABOVE, -1.0, 1.0),
        "pattern_rows": np.argsort(pattern_of.ravel(), kind="stable") + 1,
        "pattern_outcomes": np.argsort(patterns[observed], axis=1, kind="stable") + 1,
        "pattern_counts": counts[observed],
        "N_latent": int(np.maximum((kinds > POINT).sum(axis=0) - 2, 0).sum()),
    }


def table_layout(inputs: Inputs) -> dict[str, Any]:
    """The values of all these declarations, on the program's rows."""
    spec = inputs.spec
    kinds = np.stack([copula_kinds(inputs.scope, spec.outcome(name)) for name in spec.copula])
    return {**copula_layout(kinds[:, inputs.kept]), "N_margins": len(spec.copula)}


def declare_layout(inputs: Inputs, layout: dict[str, Any], *names: str) -> None:
    for name, kind, meaning in (MARGINS, *LAYOUT, LATENT):
        if name in names:
            inputs.program.declare(name, kind, meaning, functools.partial(layout.get, name))


@dataclass(frozen=True)
class Roots:
    """Correlations that follow formulas, as Stan text."""

    by_cell: str
    """What `correlation_root` gives."""
    cells: str
    """Each row's."""


def copula_call(
    lower: str, upper: str, factor: str | Roots, latent: str | None, *, by_row: bool = False
) -> str:
    """The Stan expression for the copula's term: its sum over rows, or a vector if `by_row`.

    Leave out `latent` only if no row can have more than two intervals.
    """
    layout = ", ".join(name for name, _, _ in LAYOUT[1:])
    end = "_varying" if isinstance(factor, Roots) else ""
    root = f"{factor.by_cell}, {factor.cells}" if isinstance(factor, Roots) else factor
    name, root = (
        ("gaussian_copula", f"{root}, {latent}") if latent else ("gaussian_copula_exact", root)
    )
    terms = f"{name}{end}({lower}, {upper}, {root}, {layout})"
    return terms if by_row else f"sum({terms})"
