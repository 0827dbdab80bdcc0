"""`factor(x)`, `C(x, sum)`, `relevel(x, "b")` and any text: a column for each level but one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array
from stangen.ir.table import Level
from stangen.ir.terms import STAND_IN_LEVELS, Factor, Learned, TermCall
from stangen.ir.writing import label


@dataclass(frozen=True)
class Categorical(Factor):
    contrast: str = "treatment"
    reference: str | None = None
    """The label of a level that is moved to the front."""

    has_levels = is_categorical = True

    @classmethod
    def read(cls, call: TermCall) -> Self:
        options = {"C": ["contrast"], "relevel": ["ref"]}.get(call.function, [])
        example = 'relevel(x, ref="b")' if options == ["ref"] else "factor(x) or C(x, sum)"
        call.takes(example, by_place=options, by_name=["ref"] if options else [])
        expr, word = call.labels(), call.word("contrast", "treatment")
        contrast = word.removeprefix("contr.")
        if contrast not in ("treatment", "sum"):
            fix = "The contrasts are treatment and sum."
            raise call.error("contrast", f"There is no contrast '{word}'.", fix)
        reference = call.level("ref")
        if reference is None and call.function == "relevel":
            raise call.error("ref", "relevel() needs a reference level.", f"Write {example}.")
        if reference is not None and contrast == "sum":
            raise call.error("ref", "Sum contrasts have no reference level.", "Leave one out.")
        return cls(call.subject, expr, contrast, reference, is_truth=call.is_truth(expr))

    @property
    def is_lookup(self) -> bool:
        return self.contrast == "treatment"

    @property
    def is_indicator(self) -> bool:
        return self.is_truth and self.is_lookup and self.reference is None

    @property
    def columns_meaning(self) -> str:
        if self.every_level:
            return "a 0/1 column for each level"
        if self.is_lookup:
            left_out = "first" if self.reference is None else "reference"
            return f"a 0/1 column for each level but the {left_out}"
        return "a 0/1 column for each level but the last, whose rows are -1 in every column"

    def key(self, subject: str) -> str:
        ending = "" if self.reference is None else f" from {self.reference}"
        return f"{self.contrast}({subject}, 1, 1){ending}"

    def _label(self, level: Level) -> str:
        return str(bool(level)) if self.is_truth else label(level)

    def all_levels(self, seen: list[Level]) -> list[Level]:
        if self.reference is None:
            return seen
        wanted = self.reference.capitalize() if self.is_truth else self.reference
        if wanted not in (labels := list(map(self._label, seen))):
            cause = f"'{self.name}' has no level '{wanted}' on the rows that are fitted."
            raise StangenError(cause, self.expr.span, suggestion(wanted, labels, "levels"))
        return sorted(seen, key=lambda level: self._label(level) != wanted)

    def suffixes(self, learned: Learned | None) -> list[str]:
        if learned is None and self.reference is not None:
            cause = f"The reference of '{self.name}' needs data: without it, no level is known."
            raise StangenError(cause, self.expr.span, "Give the data (--data FILE).")
        levels = learned or STAND_IN_LEVELS
        if not self.every_level:
            levels = levels[1:] if self.is_lookup else levels[:-1]
        return [f"[{self._label(level)}]" for level in levels]

    def columns(self, x: Array, learned: Learned) -> Array:
        each = np.eye(len(learned))[x]
        if self.every_level:
            return np.asarray(each)
        return np.asarray(each[..., 1:] if self.is_lookup else each[..., :-1] - each[..., -1:])

    def remark(self) -> str:
        if self.every_level:
            return ""
        return "the first is the reference" if self.is_lookup else "sum contrasts"
