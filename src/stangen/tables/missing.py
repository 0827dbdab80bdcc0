"""The words and the numbers that people write where there is no answer."""

import itertools
import re
import statistics
from collections.abc import Collection, Sequence

from stangen.ir.table import Level, Table, sorted_levels
from stangen.ir.writing import label

MISSING_WORD = r"|None|(?i:na|n/a|n\.a\.|#n/a|#null!|<na>|-?nan|null|undefined|missing)|[.?-]"
"""Among numbers these are missing cells. Among words they may be levels."""

_CODE = re.compile(r"-\d+|9*9[6-9]|77+|8+|9")
_NEVER_A_LABEL = re.compile(r"(?i:#?n/a|n\.a\.|#null!|<na>|undefined)|nan|NaN|null|NULL")
_USUAL_RATINGS = range(8)


def missing_words(levels: Sequence[Level]) -> list[Level]:
    """The levels that spell a missing value. Beside a plus, a dash is a minus."""
    words = [level for level in levels if isinstance(level, str)]
    found = [word for word in words if re.fullmatch(rf"{MISSING_WORD}|\[\]", word.strip())]
    return [word for word in found if word != "-" or "+" not in words]


def level_notes(table: Table, names: Collection[str]) -> list[str]:
    """Among words only NA is missing, so another program's spelling of it becomes a level."""
    return [
        f"'{name}' has the level {level!r}. If it stands for no value, list it in missing= "
        "(--missing in the shell)."
        for name, column in table.columns.items()
        if name in names and column.kind == "text" and not column.declared
        for level in column.levels
        if _NEVER_A_LABEL.fullmatch(str(level))
    ]


def codes_among_words(levels: Sequence[Level]) -> list[Level]:
    """A number such as -1 or 99, where no other level has a digit."""
    with_digits = [level for level in levels if re.search(r"\d", str(level))]
    are_codes = all(len(str(level)) > 1 and _CODE.fullmatch(str(level)) for level in with_digits)
    return with_digits if are_codes and len(with_digits) < len(levels) else []


def far_values(values: Sequence[float], *, codes_only: bool) -> list[Level]:
    """Among sorted whole numbers, those that lie far from the scale that the others make up.

    With `codes_only`, they must also look like codes: negative, or such as 77, 98 and 999.
    """
    if len(values) < 3 or not all(float(value).is_integer() for value in values):
        return []
    if values[0] < 0 < values[1] and (len(values) > 3 or [*values[1:]] == [1, 2]):
        return [values[0], *far_values(values[1:], codes_only=codes_only)]
    step = statistics.median_low(b - a for a, b in itertools.pairwise(values))
    runs = [[values[0]]]
    for before, value in itertools.pairwise(values):
        if value - before >= 4 * step:
            runs.append([])
        runs[-1].append(value)
    scale = max(runs, key=lambda run: (len(run), -abs(run[0])))
    widest = max((b - a for a, b in itertools.pairwise(scale)), default=step)
    reach = max(4 * widest, (scale[-1] - scale[0]) / 2)
    far = [v for v in values if not scale[0] - reach < v < scale[-1] + reach]
    if codes_only and not all(_CODE.fullmatch(label(value)) for value in far):
        return []
    return [value for value in far if value not in _USUAL_RATINGS]


def no_offer_codes(offers: Sequence[set[Level]], chosen: set[Level]) -> set[Level]:
    """Of the levels in a choice's columns of offers, those that may stand for an empty place."""
    levels = sorted_levels({level for offer in offers for level in offer} | chosen)
    words = [level for level in levels if isinstance(level, str)]
    numbers = [level for level in levels if not isinstance(level, str)]
    found = {*missing_words(words), *codes_among_words(words)}
    found |= {word for word in words if word.casefold() in ("none", "empty", "blank")}
    found |= {*far_values(numbers, codes_only=True)}
    if words and "0" in words and not any(re.search(r"\d", word) for word in {*words} - {"0"}):
        found.add("0")
    if numbers[1:] and numbers[0] <= 0 <= numbers[1]:
        # It alone is never chosen; or one of several columns has every level but this one.
        others = {*numbers[1:]}
        if others <= chosen or (offers[2:] and (chosen or others in offers)):
            found.add(numbers[0])
    return found - chosen


def as_typed(level: Level) -> str:
    """A word in quotes, and a number without."""
    return repr(level) if isinstance(level, str) else label(level)


def both_readings(
    column: str, levels: Sequence[Level], noun: str = "answer", *, is_ordered: bool = False
) -> str:
    """The fix for levels that may be answers, or stand for none."""
    codes = ", ".join(map(as_typed, levels))
    order = ", ordered=True" if is_ordered else ""
    flags = " ".join(f'--missing "{column}={label(level)}"' for level in levels)
    return (
        f"If that stands for no {noun}, read the data with\n"
        f"  stangen.read(data, missing={{{column!r}: [{codes}]}})\n"
        f"or {flags} in the shell. If it is an {noun}, declare the levels:\n"
        f"  data[{column!r}] = pd.Categorical(data[{column!r}], categories=[...]{order})"
    )
