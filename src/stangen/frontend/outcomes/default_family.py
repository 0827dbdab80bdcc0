"""The family of an outcome whose text names none."""

import re

import numpy as np

from stangen.errors import StangenError, listing
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.cbind import which_family
from stangen.frontend.expressions.kinds import CODINGS_OF_TWO, observed_levels
from stangen.frontend.expressions.names import Names
from stangen.frontend.outcomes.family_calls import Part
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.syntax import tree
from stangen.ir.table import Level, TableColumn
from stangen.ir.writing import label
from stangen.library.families import FAMILIES

_BINARY_NAMES = ("choice", "correct")
_TIME_WORDS = {"rt", "time", "latency", "duration"}
_MOST_CATEGORIES = 20
_MOST_RATINGS = 11
_AMOUNT = re.compile(r"\W+[\d.,]+\W*|\d[\d.,]* ?(%|m?s|sec)")


def inferred_part(head: Head, names: Names, *, is_first: bool) -> Part:
    """An outcome after the first is refused, with the families that suit its values."""
    family, target = _inferred_family(head, names), head.statement.targets[0]
    if is_first:
        return Part(FAMILIES[family])
    uses = {family: ""}
    if family == "gaussian" and isinstance(target, tree.Name):
        column = names.column(head.column) if names.in_table(head.name) else None
        uses = _for_numbers(head.name, observed_levels(column) if column else ())
    cause = "After the first outcome, each one's family must be named."
    raise StangenError(cause, target.span, _write(head, uses))


def _inferred_family(head: Head, names: Names) -> str:
    """Where the values could as well mean another family, the text must name one."""
    if head.cbind and head.shared[2:]:
        cause = "An outcome of three columns or more needs its family named."
        raise StangenError(cause, head.cbind.call.span, which_family(head.cbind))
    if "trials" in head.additions or head.cbind:
        return "binomial"
    target = tree.unbracketed(head.statement.targets[0])
    if not isinstance(target, tree.Name):
        is_truth = tree.is_operation(target, *tree.COMPARISONS, "and", "or", "not")
        return "bernoulli" if is_truth else "gaussian"
    states = names.statements.states.values()
    is_index = any(index.text == target.text for state in states for index in state.indices)
    column = names.column(target) if names.in_table(head.name) else None
    if column is None or not (column.declared or observed_levels(column)):
        family = "categorical" if is_index else "gaussian"
        family = "bernoulli" if head.name in _BINARY_NAMES else family
        head.note = (
            f"With no values of '{head.name}' to look at, its family is taken to be {family}. "
            f"To choose: {head.name} | FAMILY ~ ..."
        )
        return family
    if not (is_index or column.declared or (names.table and names.table.is_settled)):
        _require_one_reading(head, column)
    return _from_values(column, is_index)


def _from_values(column: TableColumn, is_index: bool) -> str:
    levels = observed_levels(column)
    if column.ordered or (column.declared and len(levels) < 2):
        levels = column.levels
    if len(levels) == 2 or (column.kind != "text" and set(levels) <= {0, 1}):
        return "bernoulli"
    if column.ordered:
        return "cumulative"
    return "categorical" if column.kind == "text" or column.declared or is_index else "gaussian"


def _require_one_reading(head: Head, column: TableColumn) -> None:
    levels, span = observed_levels(column), head.column.span
    shown = listing(map(label, levels), most=4)
    if column.kind != "text":
        if len(levels) == 2 and set(levels) not in CODINGS_OF_TWO:
            uses = {"bernoulli": f"if they are options, with {label(levels[1])} as 1"}
            raise StangenError(
                f"'{head.name}' holds {shown}, which could be two options or two amounts.",
                span,
                _write(head, uses | {"gaussian": "if they are amounts"}),
            )
        if set(levels) == {-1, 0, 1}:
            uses = {"cumulative": "for three ordered answers", "gaussian": "for amounts"}
            raise StangenError(
                f"'{head.name}' holds {shown}, where -1 could be an answer or stand for none.",
                span,
                f"If it stands for none, read the data with missing={{{head.name!r}: -1}} "
                f"(--missing in the shell). {_write(head, uses)}",
            )
        if len(levels) <= _MOST_RATINGS + 3 and not _could_be_counts(levels):
            more = f"\nIf these are amounts, write:\n  {head.left('gaussian')} ~ ..."
            coding.refuse_no_answer(head.name, column, span, codes_only=True, more=more)
        return
    coding.refuse_no_answer(head.name, column, span, codes_only=True)
    as_labels = f"For labels, write:\n  {head.left('categorical')} ~ ..."
    if len(levels) > 2 and (column.codes or all(_AMOUNT.fullmatch(str(v)) for v in levels)):
        cause = f"'{head.name}' holds digits as text, which could be numbers or labels."
        raise StangenError(cause, span, f"For numbers, convert the column. {as_labels}")
    if len(levels) > min(_MOST_CATEGORIES, max(5, np.isfinite(column.values).sum() / 2)):
        cause = f"'{head.name}' is text with {len(levels):,} different values: {shown}."
        raise StangenError(cause, span, f"If they stand for numbers, convert them. {as_labels}")


def _could_be_counts(levels: tuple[Level, ...]) -> bool:
    """Beyond a rating scale, it has more values than a survey has codes."""
    return sum(float(level) > _MOST_RATINGS for level in levels) > 3


def _for_numbers(name: str, levels: tuple[Level, ...]) -> dict[str, str]:
    """The families that suit these values, and what each is for."""
    times, counts = {"lognormal": "for times and other positive amounts"}, {"poisson": "for counts"}
    is_time = not _TIME_WORDS.isdisjoint(re.split("[._]", name.lower()))
    if not levels:
        return times if is_time else {"gaussian": "for measurements"} | times | counts
    values = np.array(levels, dtype=float)
    if values[0] < 0:
        return {"gaussian": ""}
    if (values % 1).any():
        shares = {"ordered_beta": "for proportions"} if values[-1] <= 1 else {}
        return (times if values[0] > 0 else {"hurdle_lognormal": "for amounts with zeros"}) | shares
    if is_time and values[0] > 0:
        return times
    uses = counts | {"negbinomial": "for counts that vary more"}
    if values[-1] <= _MOST_RATINGS:
        return uses | {"cumulative": "for ratings"}
    return uses | times if values[0] > 0 else uses


def _write(head: Head, uses: dict[str, str]) -> str:
    """A fix with a line for each family. `uses` says what each is for."""
    lines = [
        f"  {head.left(family)} ~ ...  # {use}" if use else f"  {head.left(family)} ~ ..."
        for family, use in uses.items()
    ]
    return "\n".join(["Name its family, as in:" if len(lines) > 1 else "Write:", *lines])
