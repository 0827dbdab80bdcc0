"""A grouping of the rows, and how its effects are distributed across its levels."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from stangen.errors import Span
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.table import Level
from stangen.ir.terms import Factor
from stangen.ir.writing import label


@dataclass(frozen=True)
class Group:
    columns: tuple[str, ...]
    is_multiple: bool = False
    """Each column holds a level, and a row belongs to all of them. Otherwise they make one."""
    pool: "Group | None" = None
    """Of one column of such a group: that group, whose levels it shares."""

    @property
    def name(self) -> str:
        return "mm" + "".join(self.columns) if self.is_multiple else ":".join(self.columns)

    @property
    def members(self) -> tuple["Group", ...]:
        """Each gives a row one of its levels."""
        if not self.is_multiple:
            return (self,)
        return tuple(Group((column,), pool=self) for column in self.columns)


@dataclass(frozen=True)
class Structure:
    """The options of `gr` and `mm` that all of a group's bars share.

    A level's effects are the Cholesky factor of their covariance, times its unit effects. Those
    are independent standard normals, unless this says otherwise.
    """

    cov: str | None = None
    """The table that holds the unit effects' covariance across levels."""
    by: Factor | None = None
    """Each of its levels, a stratum, has sds and correlations of its own."""
    is_student: bool = False
    """Each level's unit effects are one multivariate Student t."""
    weights: tuple[Expr, ...] = ()
    """What each member's effects are multiplied by, under multiple membership."""
    written_weights: tuple[Expr, ...] = ()
    """Those before they were scaled to a sum of 1, if they were."""
    span: Span | None = field(default=None, compare=False)

    @property
    def is_exchangeable_normal(self) -> bool:
        return not (self.cov or self.by or self.is_student)


@dataclass(frozen=True, eq=False)
class Covariance:
    """A known, positive definite matrix, with its labels as they were written."""

    labels: tuple[str, ...]
    values: Array

    @cached_property
    def _places(self) -> Mapping[Level, int | None]:
        """By label, and by the number that it spells, unless two spell the same one."""
        found: dict[Level, int | None] = {text: place for place, text in enumerate(self.labels)}
        for place, text in enumerate(self.labels):
            with suppress(ValueError):
                found[float(text)] = None if float(text) in found else place
        return found

    def place(self, level: Sequence[Level]) -> int | None:
        """Of a group's level, given by its value in each of the group's columns."""
        return self._places.get(level[0] if len(level) == 1 else level_text(level))

    def among(self, levels: Iterable[Sequence[Level]]) -> Array:
        places = [self.place(level) for level in levels]
        assert None not in places
        return self.values[places][:, places]  # type: ignore[index]


def level_text(level: Sequence[Level]) -> str:
    return ":".join(map(label, level))
