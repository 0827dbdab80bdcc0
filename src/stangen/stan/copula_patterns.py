"""An optimized program's copula term: a statement for each pattern of points and intervals.

Outside a loop, stanli can let the parameters choose how many nodes a normal integral needs.
"""

from collections.abc import Iterator

from stangen.errors import listing
from stangen.stan.copula_layout import Roots
from stangen.stan.inputs import Inputs
from stangen.stan.tree import Braces, Comment, Declare, Statement, Target

MOST_PATTERNS = 8


def pattern_lines(
    inputs: Inputs, low: str, high: str, factor: str | Roots, weights: str | None
) -> Iterator[Statement]:
    """No pattern may have more than two intervals."""
    layout = inputs.copula_layout
    inputs.declare_layout("N_margins", "interval_sides")
    root, *scores = (inputs.names.named(f"own_{x}") for x in ("root", "low", "high", "sides"))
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
            end, kind = "_varying", f"array[{seen}, {seen}] vector[{count}]"
            value = f"cholesky_by_row({factor.by_cell}, {margins}, {factor.cells}[{rows}])"
        else:
            end, kind = "", f"matrix[{seen}, {seen}]"
            value = f"cholesky_decompose(tcrossprod({factor}[{margins}]))"
        own = [Declare(kind, root, value)]
        for name, every in zip(scores, (low, high, "interval_sides"), strict=True):
            own.append(
                Declare(f"array[{seen}] vector[{count}]", name, f"{every}[{margins}, {rows}]")
            )
        terms = f"quick_copula_pattern{end}({', '.join(scores)}, {root}, {points}, {bounded})"
        total = f"dot_product({weights}[{rows}], {terms})" if weights else f"sum({terms})"
        yield Braces([*own, Target(total)])
