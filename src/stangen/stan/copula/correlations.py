"""Correlations that follow formulas: a root of the copula's matrix for each cell of rows."""

from stangen.ir import expressions as ex
from stangen.stan.copula.layout import Roots
from stangen.stan.lowering import Lowering
from stangen.stan.printing import REAL, ROWS, extent_of
from stangen.stan.tree import Declare


def write_roots(lowering: Lowering) -> Roots:
    inputs, size = lowering.inputs, len(lowering.spec.copula)
    values = [lowering.named(pair) for pair in lowering.spec.correlations]
    extent = extent_of(ex.call("+", *values))
    if extent == ROWS:
        extent = lowering.rows_or_cells(ex.call("+", *lowering.spec.correlations))
    if extent == REAL:
        count, texts = "1", [f"[{lowering.vector(value, None, extent)}]'" for value in values]
    else:
        count, texts = lowering.size(extent), [lowering.vector(v, None, extent) for v in values]
    roots, kind = inputs.names.named("rescor_roots"), f"array[{size}, {size}] vector[{count}]"
    lowering.lines.append(Declare(kind, roots, root_call(texts, size)))
    if not isinstance(extent, str):
        return Roots(roots, lowering.index(extent))
    cells = "linspaced_int_array(N, 1, N)" if extent == ROWS else "rep_array(1, N)"
    meaning = "which correlations each row has"
    return Roots(
        roots, inputs.derive("rescor_cells", "rescor_cells", "array[N] int", cells, meaning)
    )


def root_call(pairs: list[str], size: int) -> str:
    """Two and three outcomes have functions of their own, which are far quicker."""
    if size <= 3:
        return f"correlation_root_{size}({', '.join(pairs)})"
    return f"correlation_root({{{', '.join(pairs)}}}, {size})"
