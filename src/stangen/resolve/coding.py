"""How an outcome's own values become the numbers that its family scores."""

from stangen.errors import StangenError, listing
from stangen.families import Family
from stangen.ir import expressions as ex
from stangen.ir.table import Level
from stangen.ir.writing import label, written
from stangen.resolve.kinds import Kinds, observed_levels

_CENSORING: tuple[Level, ...] = ("left", "none", "right", "interval")


def binary(value: ex.Expr, kinds: Kinds) -> ex.Expr:
    """0 and 1 stay as they are. Of two other values, the later level is 1."""
    column = kinds.column(value)
    if column is None:
        return value
    levels = observed_levels(column)
    if column.declared and len(levels) < 2:
        levels = column.levels
    if column.kind != "text" and set(levels) <= {0, 1}:
        return value
    if len(levels) != 2:
        name = written(value)
        raise StangenError(
            f"'{name}' must be 0 or 1, or have two values, but it holds "
            f"{listing(map(label, levels))}.",
            value.span,
            "Recode it, leaving missed trials empty. For counts of successes add trials(n); for "
            "more options, use the categorical or cumulative family.",
        )
    return ex.Coded("binary", (value,), levels, 0, span=value.span)


def outcome_levels(value: ex.Expr, family: Family, kinds: Kinds) -> tuple[Level, ...] | None:
    """An ordinal or nominal outcome's levels; None while its column is lacking."""
    if not isinstance(value, ex.Column):
        cause = f"The outcome of the {family.name} family must be a plain column."
        raise StangenError(cause, value.span, "Compute it as a column of the data.")
    column = kinds.column(value)
    if column is None:
        return None
    levels = observed_levels(column)
    if family.support.kind == "nominal":
        return levels or column.levels
    if column.declared:
        return column.levels
    if column.kind == "text":
        raise StangenError(
            f"'{value.name}' is text, and the order of its levels is not known.",
            value.span,
            "Number the levels from lowest to highest, or make the column an ordered categorical:"
            f"\n  pd.Categorical(data[{value.name!r}], categories=[...], ordered=True)",
        )
    whole = [float(level) for level in levels if float(level).is_integer()]
    if whole and len(whole) == len(levels) and whole[0] >= 0 and whole[-1] <= 2 * len(whole) + 5:
        # A rating that nobody gave is still on the scale.
        return tuple(map(float, range(int(min(whole[0], 1)), int(whole[-1]) + 1)))
    return levels


def numbered(value: ex.Expr, levels: tuple[Level, ...] | None) -> ex.Expr:
    if levels is None:
        return value
    if len(levels) < 2:
        raise StangenError(
            f"'{written(value)}' needs two levels or more, and has {len(levels)}.",
            value.span,
            "Declare all its levels by making the column a categorical.",
        )
    return ex.Coded("level", (value,), levels, 1, span=value.span)


def censoring(value: ex.Expr, kinds: Kinds) -> ex.Expr:
    """-1 left, 0 none, 1 right, 2 interval."""
    column = kinds.column(value)
    allowed = _CENSORING if kinds.of(value) == "text" else (-1, 0, 1, 2)
    strange = [level for level in observed_levels(column) if level not in allowed] if column else []
    if strange:
        raise StangenError(
            f"'{written(value)}' holds {listing(map(label, strange))}, which is no kind of "
            "censoring.",
            value.span,
            "Use left, none, right and interval, or -1, 0, 1 and 2.",
        )
    if kinds.of(value) == "text":
        return ex.Coded("censoring", (value,), _CENSORING, -1, span=value.span)
    return value
