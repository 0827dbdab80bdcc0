"""An optimized program's copula term: a statement for each pattern of points and intervals.

Outside a loop, stanli can let the parameters choose how many nodes a normal integral needs.
"""

from collections.abc import Iterator

from stangen.errors import listing
from stangen.stan.copula_layout import Roots
from stangen.stan.inputs import Inputs
from stangen.stan.tree import Comment, Statement, Target

MOST_PATTERNS = 8


def pattern_lines(
    inputs: Inputs, low: str, high: str, factor: str | Roots, weights: str | None
) -> Iterator[Statement]:
    """No pattern may have more than two intervals."""
    layout = inputs.copula_layout
    inputs.declare_layout("N_margins", "interval_sides")
    patterns = zip(layout["pattern_counts"].tolist(), layout["pattern_outcomes"], strict=True)
    for number, ((start, size, points, bounded, seen), order) in enumerate(patterns, 1):
        names = [inputs.spec.copula[place - 1] for place in order[:seen]]
        kinds = (("Points", names[:points]), ("Intervals", names[points:]))
        yield Comment(" ".join(f"{kind}: {listing(own)}." for kind, own in kinds if own))
        count = inputs.given(f"N_pattern{number}", "int<lower=1>", "rows of one pattern", size)
        kind, listed = f"array[{count}] int<lower=1, upper=N>", layout["pattern_rows"][start - 1 :]
        rows = inputs.given(f"pattern{number}_rows", kind, "which they are", listed[:size])
        value = f"{{{', '.join(map(str, order[:seen]))}}}"
        hint, kind = f"pattern{number}_margins", f"array[{seen}] int"
        margins = inputs.derive(("pattern", number), hint, kind, value)
        if isinstance(factor, Roots):
            end, root = (
                "_varying",
                f"cholesky_by_row({factor.by_cell}, {margins}, {factor.cells}[{rows}])",
            )
        else:
            end, root = "", f"cholesky_decompose(tcrossprod({factor}[{margins}]))"
        scores = ", ".join(f"{each}[{margins}, {rows}]" for each in (low, high, "interval_sides"))
        terms = f"quick_copula_pattern{end}({scores}, {root}, {points}, {bounded})"
        yield Target(f"dot_product({weights}[{rows}], {terms})" if weights else f"sum({terms})")
