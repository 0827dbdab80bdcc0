"""What a column of text holds: numbers, truth values, codes or words, and what is in doubt."""

import unicodedata
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import listing, row_listing
from stangen.ir.arrays import Array
from stangen.ir.table import MayBeLabels, TableColumn
from stangen.ir.writing import column_text
from stangen.tables.missing import MISSING_WORD
from stangen.tables.spelling import is_plain, twins

if TYPE_CHECKING:
    import pandas as pd

Mark = Literal[".", ","]
Doubt = tuple[str, str]

LARGEST_EXACT_INTEGER = 2**53

MISSING_TEXT = ["", "NA"]
_TRUTH = "^(?i:true|false)$"
_GAP = r"[ '\x{2019}\x{a0}\x{202f}]"
_WITH_UNIT = r"^([$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?([%$€£¥]|[mk]?[sgm]|cm|sec|min|Hz)|\[[-\d., e]+\])$"
_ORDINARY = r"^-?(0|[1-9]\d{0,5})([.,]\d{0,8}[1-9])?$"
_MARKS: tuple[Mark, ...] = (".", ",")
_ACCOUNTANTS_MINUS = r"^(\(\d[\d.,]*\)|\d[\d.,]*-)$"
# Up to this many values with a unit, such as 10mg and 20mg, are the labels of conditions.
_MOST_LABELS_WITH_UNITS = 10
# A frame remembers how a column's numbers were written only if it has no more distinct cells.
MOST_SPELLINGS = 50_000


def _number_pattern(decimal: Mark) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"(\d+|[1-9]\d{{0,2}}(({group}|{_GAP})\d{{3}})+)"
    return rf"^[-+\x{{2212}}]?(({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))$"


class Cells:
    """A column of text. Each distinct cell is examined once, in Arrow, so long ones are quick."""

    def __init__(self, name: str, strings: pa.Array, *, trim: bool = False) -> None:
        """`strings` has nulls or empty text where cells are missing."""
        encoded = pc.dictionary_encode(pc.fill_null(strings, ""))
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        self.name, self._strings = name, strings
        self._untrimmed = encoded.dictionary
        self._trimmed = pc.utf8_trim_whitespace(encoded.dictionary)
        self._distinct = self._trimmed if trim else encoded.dictionary
        self._rows: Array = encoded.indices.to_numpy()

    def column(self) -> TableColumn:
        """The typed column, with no decimal mark assumed."""
        if self._absent.all():
            return TableColumn("number", np.full(len(self._rows), np.nan), as_written=self.labels)
        if self._are_labels:
            return self._text(self._absent, codes=self._has_leading_zeros)
        return self.numbers(None) or self._text(self._blank, doubt=self._doubt())

    def numbers(self, decimal: Mark | None) -> TableColumn | None:
        """Numbers or truth values, if that is what they plainly are.

        `decimal` is the mark to assume where the cells do not settle it.
        """
        if self._absent.all():
            return self.column() if self._blank.all() else None
        if self._all_match(_TRUTH):
            truth = np.where(self._absent, np.nan, self._matching("^(?i:true)$"))
            return TableColumn("boolean", truth[self._rows], as_written=self.labels)
        marks = [] if self._are_labels else self._possible_marks
        if len(marks) == 2 and not self.has_marked_numbers:
            return self._numbers(".")
        if len(marks) == 1:
            return self._numbers(marks[0])
        return self._numbers(decimal) if marks and decimal else None

    def labels(self) -> TableColumn:
        """Every cell as it is written, with nothing in doubt."""
        return self._text(np.asarray(pc.equal(self._trimmed, "")), compare=False)

    def strings(self, *, as_written: bool) -> "pd.Series":
        """The cells as a pandas column of text."""
        missing = self._absent if self._are_labels and not self._absent.all() else self._blank
        missing = np.asarray(pc.equal(self._trimmed, "")) if as_written else missing
        if not missing.any() and self._distinct.equals(self._untrimmed):
            return self._strings.cast(pa.large_string()).to_pandas()
        distinct = pc.if_else(missing, None, self._distinct).cast(pa.large_string())
        return distinct.take(self._rows).to_pandas()

    def spellings(self, numbers: TableColumn) -> dict[str, float] | None:
        """Each cell with its number, if they could be labels and a number would not show them."""
        if len(self._trimmed) > MOST_SPELLINGS or self._all_match(r"^(0|[1-9]\d*)$"):
            return None
        values = np.empty(len(self._trimmed))
        values[self._rows] = numbers.values
        is_number = np.isfinite(values)
        cells, values = self._trimmed.filter(is_number), values[is_number]
        is_twice = len(pc.unique(values.view(np.int64))) < len(values)
        # Only the few cells that are not short and ordinary need to be looked at.
        is_odd = ~self._matching(_ORDINARY)[is_number]
        odd = cells.filter(is_odd).to_pylist()
        if is_twice or not all(map(is_plain, odd, values[is_odd].tolist())):
            return dict(zip(cells.to_pylist(), values.tolist(), strict=True))
        return {} if (values % 1).any() else None

    def certain_numbers(self) -> Array:
        """Each row's number, or NaN where it has none, or another under each decimal mark."""
        marks = self._possible_marks or _MARKS
        readings = [self._values(mark, self._numeric[mark]) for mark in marks]
        least, most = np.fmin.reduce(readings), np.fmax.reduce(readings)
        return np.asarray(np.where(least == most, least, np.nan)[self._rows])

    @cached_property
    def has_marked_numbers(self) -> bool:
        """All are numbers, under one decimal mark or the other, and some have a mark."""
        either = "|".join(map(_number_pattern, _MARKS))
        are_numbers = self._possible_marks or self._all_match(either)
        return bool(are_numbers and self._matching("[.,]")[~self._absent].any())

    @cached_property
    def has_amounts(self) -> bool:
        """Some cell is unlike an item's or a version's number: 0.5, -1.5 or 1.2345."""
        return bool(self._matching(r"^0?[.,]\d|^-\d+[.,]|[.,]\d{4}").any())

    def padded_numbers(self) -> TableColumn | None:
        """Labels such as 01, as the numbers that they would be."""
        return self._numbers(".") if self._all_match(r"^\d{1,15}$") else None

    def has(self, mark: Mark) -> bool:
        return bool(pc.any(pc.match_substring(self._trimmed, mark)).as_py())

    def declared_text(self) -> TableColumn:
        """A frame's text. Whole numbers that it keeps as text are labels, as in R."""
        if self._all_match(r"^-?\d+(\.0)?$") and not self._absent.all():
            return self._text(self._absent, codes=True)
        return self.column()

    def proven_mark(self) -> Mark | None:
        """The decimal mark, if these are numbers that can be read in only one way."""
        return self._possible_marks[0] if len(self._possible_marks) == 1 else None

    def _matching(self, pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(self._trimmed, pattern))

    def _all(self, chosen: Array) -> bool:
        return bool((chosen | self._absent).all())

    def _all_match(self, pattern: str) -> bool:
        """The first few cells usually show that they do not, which saves reading a million."""
        first = np.asarray(pc.match_substring_regex(self._trimmed[:100], pattern))
        return bool((first | self._absent[:100]).all()) and self._all(self._matching(pattern))

    def _mostly(self, chosen: Array) -> bool:
        return bool(2 * chosen[self._rows].sum() >= (~self._absent)[self._rows].sum())

    @cached_property
    def _blank(self) -> Array:
        return np.asarray(pc.is_in(self._trimmed, pa.array(MISSING_TEXT)))

    @cached_property
    def _absent(self) -> Array:
        return self._matching(f"^({MISSING_WORD})$")

    @cached_property
    def _numeric(self) -> dict[Mark, Array]:
        return {mark: self._matching(_number_pattern(mark)) for mark in _MARKS}

    @cached_property
    def _possible_marks(self) -> list[Mark]:
        return [mark for mark in _MARKS if self._all_match(_number_pattern(mark))]

    @cached_property
    def _has_leading_zeros(self) -> bool:
        return bool(self._matching(r"^0\d+$").any())

    @cached_property
    def _are_labels(self) -> bool:
        """All are digits, and as numbers they would lose their first or their last ones."""
        if not self._all_match(r"^\d+$"):
            return False
        long = self._cells(self._matching(r"^\d{16}"))
        too_long = any(len(cell) > 20 or int(cell) > LARGEST_EXACT_INTEGER for cell in long)
        return self._has_leading_zeros or too_long

    def _cells(self, chosen: Array) -> list[str]:
        return list(self._distinct.filter(chosen).to_pylist())

    def _numbers(self, decimal: Mark) -> TableColumn:
        values = self._values(decimal, ~self._absent)
        merges = bool(twins(self._trimmed, values))
        return TableColumn("number", values[self._rows], as_written=self.labels, merges=merges)

    def _values(self, decimal: Mark, chosen: Array) -> Array:
        text = pc.if_else(chosen, self._trimmed, "nan")
        if decimal == "," or not self._all_match(r"^[-+\w.]+$"):
            text = pc.replace_substring_regex(text, "," if decimal == "." else r"\.", "")
            text = pc.replace_substring_regex(text, _GAP, "")
            text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
            text = pc.replace_substring(text, ",", ".")
        return np.asarray(pc.cast(text, pa.float64()))

    def _text(
        self,
        missing: Array,
        *,
        codes: bool = False,
        doubt: Doubt | None = None,
        compare: bool = True,
    ) -> TableColumn:
        labels = pc.if_else(missing, None, _normalized(self._distinct, "NFC"))
        encoded = pc.dictionary_encode(labels)
        keys = pa.table({"folded": pc.utf8_lower(encoded.dictionary), "exact": encoded.dictionary})
        order = pc.sort_indices(keys, [("folded", "ascending"), ("exact", "ascending")]).to_numpy()
        levels = encoded.dictionary.take(order)
        # The last entry is for missing cells.
        ranks = np.full(len(order) + 1, np.nan)
        ranks[order] = np.arange(len(order))
        return TableColumn(
            "text",
            ranks[encoded.indices.fill_null(-1).to_numpy()][self._rows],
            tuple(levels.to_numpy(zero_copy_only=False)),
            doubt=(self._lookalikes(levels) if compare else None) or doubt,
            codes=codes,
            as_written=self.labels if compare else None,
        )

    def _doubt(self) -> Doubt | None:
        numeric = self._numeric["."] | self._numeric[","]
        if self._all(numeric):
            return self._unclear_mark()
        # Without a digit anywhere, "inf" is a word, as in "inf" and "sup".
        has_digits = numeric.any() and (numeric & self._matching(r"\d")).any()
        if has_digits and not self._has_leading_zeros:
            are_measured = (numeric & self._matching("[.,]")).sum() > _MOST_LABELS_WITH_UNITS
            if are_measured or self._mostly(numeric):
                return self._strays(numeric, "numbers")
        truths = self._matching(_TRUTH)
        if self._mostly(truths):
            return self._strays(truths, "TRUE and FALSE")
        negative = self._matching(_ACCOUNTANTS_MINUS)
        with_unit = self._matching(_WITH_UNIT) | negative
        are_many = with_unit.sum() > _MOST_LABELS_WITH_UNITS or (has_digits and negative.any())
        if are_many and self._mostly(with_unit | numeric):
            return may_be_labels(
                self.name,
                f"Column '{self.name}' holds numbers as text, such as {self._example(with_unit)}.",
                "Write them as plain numbers, without units or brackets.",
            )
        return None

    def _unclear_mark(self) -> Doubt:
        if self._possible_marks:
            example = self._example(self._matching("[.,]") & ~self._absent)
            cause = f"has {example}, whose mark may be a decimal mark or separate thousands"
        else:
            point, comma = self._numeric["."], self._numeric[","]
            both = f"{self._example(point & ~comma)} and {self._example(comma & ~point)}"
            cause = f"mixes decimal points and decimal commas: {both}"
        return may_be_labels(
            self.name,
            f"Column '{self.name}' {cause}.",
            "Save it with decimal points, commas between columns and no thousands separators, "
            "or convert it to numbers in pandas.",
        )

    def _strays(self, usual: Array, noun: str) -> Doubt:
        stray = ~(usual | self._absent)
        values = listing(map(_quoted, self._cells(stray)), most=5)
        rows = row_listing(np.flatnonzero(stray[self._rows]))
        return may_be_labels(
            self.name,
            f"Column '{self.name}' is mostly {noun}, but has {values} in {rows}.",
            "Correct those cells. If they are missing, list them in "
            "stangen.read(data, missing=...), or with --missing in the shell.",
        )

    def _example(self, chosen: Array) -> str:
        row = int(np.argmax(chosen[self._rows]))
        return f"{_quoted(self._distinct[self._rows[row]].as_py())} ({row_listing([row])})"

    def _lookalikes(self, levels: pa.Array) -> Doubt | None:
        groups = pc.dictionary_encode(folded(levels)).indices.to_numpy()
        repeated = np.flatnonzero(np.bincount(groups) > 1)
        if not repeated.size:
            return None
        alike = listing(map(_quoted, levels.filter(groups == repeated[0]).to_pylist()))
        return (
            f"Column '{self.name}' has levels that differ only by case, spaces or a full stop: "
            f"{alike}.",
            "Spell them alike in the data. If they do differ, rename one, or use "
            '.astype("category") in pandas.',
        )


def may_be_labels(column: str, cause: str, fix: str) -> MayBeLabels:
    return MayBeLabels(
        cause,
        f"{fix} If they are labels, write factor({column_text(column)}) in the formula, or use "
        '.astype("category") in pandas.',
    )


def folded(labels: pa.Array) -> pa.Array:
    """Labels without case, spaces or a final full stop."""
    lower = pc.utf8_lower(_normalized(labels, "NFKC"))
    return pc.replace_substring_regex(lower, r"[\s\pZ\p{Cc}\p{Cf}]+|\.$", "")


def _normalized(strings: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """One spelling for each accent, which macOS stores as a character of its own."""
    if pc.all(pc.string_is_ascii(strings), min_count=0).as_py():
        return strings
    return pa.array([unicodedata.normalize(form, s) for s in strings.to_pylist()], strings.type)


def _quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
