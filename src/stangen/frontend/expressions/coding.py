"""How an outcome's own values become the numbers that its family scores."""

from stangen.errors import Span, StangenError, listing
from stangen.frontend.expressions.kinds import Kinds, is_alphabetical, observed_levels
from stangen.ir import expressions as ex
from stangen.ir.family import Family
from stangen.ir.table import Level, TableColumn
from stangen.ir.writing import label, written
from stangen.tables.missing import (
    as_typed,
    both_readings,
    codes_among_words,
    far_values,
    missing_words,
)

_CENSORING: tuple[Level, ...] = ("left", "none", "right", "interval")


def binary(value: ex.Expr, kinds: Kinds, *, has_subset: bool = False) -> ex.Expr:
    """0 and 1 stay as they are. Of two other values, the later level is 1."""
    column = kinds.column(value)
    if column is None:
        return value
    if not kinds.is_settled:
        refuse_no_answer(written(value), column, value.span, codes_only=True)
    levels = observed_levels(column)
    if column.declared and len(levels) < 2:
        levels = column.levels
    if column.kind != "text" and set(levels) <= {0, 1}:
        return value
    if len(levels) != 2:
        name = written(value)
        outside = f"Values outside subset() count too: leave '{name}' empty there. "
        raise StangenError(
            f"'{name}' must be 0 or 1, or have two values, but it holds "
            f"{listing(map(label, levels))}.",
            value.span,
            (outside if has_subset else "")
            + "If one marks missed trials, list it in stangen.read(data, missing=...), or with "
            "--missing in the shell. For counts of successes add trials(n); for "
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
    levels, is_nominal = observed_levels(column), family.support.kind == "nominal"
    if is_nominal:
        if not kinds.is_settled:
            refuse_no_answer(value.name, column, value.span, codes_only=True)
        return levels or column.levels
    require_order(value, kinds)
    if column.declared:
        return column.levels
    whole = [float(level) for level in levels if float(level).is_integer()]
    if whole and len(whole) == len(levels) and whole[0] >= 0 and whole[-1] <= 2 * len(whole) + 5:
        # A rating that nobody gave is still on the scale.
        return tuple(map(float, range(int(min(whole[0], 1)), int(whole[-1]) + 1)))
    return levels


def require_order(value: ex.Expr, kinds: Kinds) -> None:
    """Refuses values that are not known to run from lowest to highest."""
    column, name = kinds.column(value), written(value)
    declare = f"\n  pd.Categorical(data[{name!r}], categories=[...], ordered=True)"
    if column and not kinds.is_settled:
        refuse_no_answer(name, column, value.span, codes_only=False)
        if is_alphabetical(column):
            raise StangenError(
                f"The levels of '{name}' are in the order of the alphabet: "
                f"{listing(column.levels)}.",
                value.span,
                f"List them from lowest to highest:{declare}",
            )
    if kinds.of(value) == "text" and not (column and column.declared):
        raise StangenError(
            f"'{name}' is text, and the order of its levels is not known.",
            value.span,
            "Number the levels from lowest to highest, or make the column an ordered categorical:"
            + declare,
        )


def refuse_no_answer(
    name: str, column: TableColumn, span: Span | None, *, codes_only: bool, more: str = ""
) -> None:
    """A level such as `null` or 99, which may be an answer or the lack of one."""
    levels = observed_levels(column)
    if column.level_codes:
        _refuse_far_codes(name, column, span, codes_only=codes_only)
    if column.declared:
        return
    if column.kind == "text":
        found = missing_words(levels) + codes_among_words(levels)
        why = "as a missing value is often written"
    else:
        found = far_values([*map(float, levels)], codes_only=codes_only)
        why = f"far from its other values, {listing(label(v) for v in levels if v not in found)}"
    if found:
        shown = listing(map(as_typed, found))
        raise StangenError(
            f"'{name}' holds {shown}, {why}.", span, both_readings(name, found) + more
        )


def _refuse_far_codes(
    name: str, column: TableColumn, span: Span | None, *, codes_only: bool
) -> None:
    codes = dict(zip(column.levels, column.level_codes, strict=True))
    far = far_values(column.level_codes, codes_only=codes_only)
    levels = observed_levels(column)
    if found := [level for level in levels if codes[level] in far or missing_words([level])]:
        shown = listing(f"{label(codes[level])} for {level!r}" for level in found)
        fix = both_readings(name, found, is_ordered=True)
        raise StangenError(f"'{name}' holds {shown}, which may be no answer.", span, fix)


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
