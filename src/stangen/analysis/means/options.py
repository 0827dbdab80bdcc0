"""What a mean, a contrast or a slope is asked, whether for a table or for a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from stangen.analysis.options import Names, choice, distinct_names


@dataclass(frozen=True, kw_only=True)
class MeanOptions:
    """`Fit.means` explains them."""

    expression: str
    between: Names = None
    levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    by: Names = None
    at: Mapping[str, Any] | None = None
    over: str = "rows"
    data: object = None
    groups: str = "known"
    free: bool = False
    fixed: Names = None
    seed: int | None = 1

    def __post_init__(self) -> None:
        choice(self.over, "over", ("rows", "cells"))
        choice(self.groups, "groups", ("known", "new", "none"))

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From the arguments of a public function, whose signature spells out every option."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

    @property
    def split_by(self) -> list[str]:
        return distinct_names(self.by)
