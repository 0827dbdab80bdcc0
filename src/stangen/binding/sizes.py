"""Refuses a model whose designs or states would be too large to hold, before they are built."""

from collections.abc import Iterator

from stangen.errors import StangenError
from stangen.ir import limits
from stangen.ir.layout import Layout
from stangen.ir.spec import Predictor


def _widths(layout: Layout) -> Iterator[tuple[Predictor, int]]:
    """Each formula's columns; then with its bases, which list every formula's coefficients."""
    spec = layout.spec
    widths = {n: sum(layout.width(n, term) for term in spec.all_terms(n)) for n in spec.predictors}
    yield from zip(spec.predictors.values(), widths.values(), strict=True)
    for name, predictor in spec.predictors.items():
        weights = (v for v in layout.shape_variables(name) if v.role == "weight")
        yield predictor, widths[name] + sum(len(variable.entries) for variable in weights)


def check_sizes(layout: Layout, size: int) -> None:
    for predictor, width in _widths(layout):
        if width > limits.COEFFICIENTS or width * size > limits.DESIGN_CELLS:
            raise StangenError(
                f"This formula has {width:,} columns on {size:,} rows. The limits are "
                f"{limits.COEFFICIENTS:,} columns and {limits.DESIGN_CELLS:,} cells.",
                predictor.span,
                "Check for a text column with a level on every row. For many levels, use a "
                "group term: (1 | column)",
            )
    for block in layout.spec.blocks:
        width = sum(layout.width(*member) for member in block.members)
        if width > limits.EFFECTS_PER_GROUP:
            cause = f"This bar has {width:,} effects. The limit is {limits.EFFECTS_PER_GROUP}."
            raise StangenError(cause, block.span, "Use a second group instead: (1 | group:column)")
    for state in layout.spec.states.values():
        if layout.spec.size(state.dims) * size > limits.DESIGN_CELLS:
            raise StangenError(
                f"This state has {layout.spec.size(state.dims):,} levels on {size:,} rows. The "
                f"limit is {limits.DESIGN_CELLS:,} cells.",
                state.span,
                "Check that its index is a column of options, and not of measurements.",
            )
