"""`factor(x)` and `C(x, sum)`, and any column of text: a column for each level but one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.terms import STAND_IN_LEVELS, Factor, Learned, TermCall
from stangen.ir.writing import label


@dataclass(frozen=True)
class Categorical(Factor):
    contrast: str = "treatment"

    has_levels = is_categorical = True

    @classmethod
    def read(cls, call: TermCall) -> Self:
        options = ["contrast"] if call.function == "C" else []
        call.takes("factor(x) or C(x, sum)", by_place=options, by_name=[])
        expr, word = call.labels(), call.word("contrast", "treatment")
        contrast = word.removeprefix("contr.")
        if contrast not in ("treatment", "sum"):
            fix = "The contrasts are treatment and sum."
            raise call.error("contrast", f"There is no contrast '{word}'.", fix)
        return cls(call.subject, expr, contrast, is_truth=call.is_truth(expr))

    @property
    def is_lookup(self) -> bool:
        return self.contrast == "treatment"

    @property
    def columns_meaning(self) -> str:
        if self.every_level:
            return "a 0/1 column for each level"
        if self.is_lookup:
            return "a 0/1 column for each level but the first"
        return "a 0/1 column for each level but the last, whose rows are -1 in every column"

    def key(self, subject: str) -> str:
        return f"{self.contrast}({subject}, 1, 1)"

    def suffixes(self, learned: Learned | None) -> list[str]:
        levels = learned or STAND_IN_LEVELS
        if not self.every_level:
            levels = levels[1:] if self.is_lookup else levels[:-1]
        return [f"[{bool(level) if self.is_truth else label(level)}]" for level in levels]

    def columns(self, x: Array, learned: Learned) -> Array:
        each = np.eye(len(learned))[x]
        if self.every_level:
            return np.asarray(each)
        return np.asarray(each[..., 1:] if self.is_lookup else each[..., :-1] - each[..., -1:])

    def remark(self) -> str:
        if self.every_level:
            return ""
        return "the first is the reference" if self.is_lookup else "sum contrasts"
