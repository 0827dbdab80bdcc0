"""The parts of a formula's terms. Each kind of term in `library/terms` extends `Factor`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, Self

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.expressions import Compound, Expr
from stangen.ir.table import Level, TableColumn
from stangen.ir.variables import Variable

STAND_IN_LEVELS = ("first", "second")
"""Without data, these stand in for however many levels a factor will have."""
Learned = Sequence[Any]
"""What the fitted table taught a factor: its levels if it has any, and else its constants."""


class TermCall(Protocol):
    """A call such as `poly(x, 2)`, for its kind of term to read. Its first argument is `x`."""

    function: str
    subject: str
    """The first argument, or all of its variables, as written in result names."""

    def takes(
        self, example: str, *, by_place: Sequence[str], by_name: Sequence[str], variables: int = 1
    ) -> None:
        """Names the options, and refuses any other. It comes before they are read.

        A call that may have several `variables` takes no option by place.
        """

    def together(self) -> "Together":
        """All of its variables, which must be numbers."""

    def by(self) -> "Factor | None":
        """The option `by`: a number, or a factor with a column for every level."""

    def has(self, option: str) -> bool: ...

    def numbers(self) -> Expr:
        """The first argument, which must be numbers."""

    def labels(self) -> Expr:
        """The first argument, which may be text."""

    def ranks(self) -> Expr:
        """The first argument, whose values must have a known order."""

    def column(self, expr: Expr) -> TableColumn | None: ...

    def is_truth(self, expr: Expr) -> bool: ...

    def whole(self, option: str, default: int, *, least: int, most: int) -> int: ...

    def truth(self, option: str) -> bool: ...

    def word(self, option: str, default: str) -> str: ...

    def level(self, option: str) -> str | None:
        """A level's label, in quotes; None if the option is not given."""

    def words(self, option: str) -> tuple[str, ...]:
        """One, or those in `c(...)`; none if the option is not given."""

    def constants(self, option: str) -> tuple[float, ...]:
        """As `words`, of numbers."""

    def error(self, option: str, cause: str, fix: str) -> StangenError: ...


@dataclass(frozen=True, eq=False)
class Together(Compound):
    """The variables of a factor that may have several. It gets them along a last axis."""


@dataclass(frozen=True)
class Factor:
    """One variable of a term, and how it becomes columns. This base is a number: one column."""

    name: str = field(compare=False)
    expr: Expr
    is_truth: bool = field(default=False, kw_only=True)
    every_level: bool = field(default=False, kw_only=True)
    """One column for each level, rather than contrasts."""
    by: "Factor | None" = field(default=None, kw_only=True)
    """As in `s(x, by=g)`. It follows this factor in the term, and each of its columns multiplies
    an expansion of its own."""
    inside_cs: str = field(default="", compare=False, kw_only=True)
    """In `cs()`, its name as written there. `name` is then that of its results: `cs(x)[1]`."""

    has_levels: ClassVar[bool] = False
    """Its values are among levels that are learned. `columns` and `basis` get their places."""
    is_categorical: ClassVar[bool] = False
    """With `every_level`, its columns span the intercept."""
    expansion: ClassVar[Literal["multiplied", "added"] | None] = None
    """How what `expand` gives enters the formula: in place of its column, times the coefficient;
    or as it is, beside its columns and their coefficients."""
    learns_by_level: ClassVar[bool] = False
    """`learn` is asked for each level of its `by` in turn, and what it gives is laid end to end."""
    result_prefixes: ClassVar[tuple[str, ...]] = ()
    """What the names of its own variables start with."""
    basis_meaning: ClassVar[str] = ""
    """For the program's reader: what a column of `basis` holds."""

    @classmethod
    def read(cls, call: TermCall) -> Self:
        raise NotImplementedError

    @property
    def data_name(self) -> str:
        """What its values are called."""
        return self.inside_cs or self.name

    @property
    def is_number(self) -> bool:
        return type(self) is Factor

    @property
    def is_lookup(self) -> bool:
        """Each level has a coefficient of its own, or is the reference."""
        return False

    @property
    def is_indicator(self) -> bool:
        """Its contrast is its own truth value."""
        return False

    @property
    def has_origin(self) -> bool:
        """Its columns are 0 where its values are, however far that is from the data."""
        return self.is_number and not self.is_truth

    @property
    def has_slope(self) -> bool:
        """False if its curve is jagged at every scale."""
        return True

    @property
    def fewest_values(self) -> int:
        """The distinct values that `learn` needs; 0 if it learns no constants."""
        return 0

    @property
    def columns_meaning(self) -> str:
        """For the program's reader: how to compute `columns`."""
        return "its values"

    def fewer_values(self, count: int) -> str:
        """What to do when the data has only so many distinct values."""
        return "Leave it out, or lower its degree."

    def key(self, subject: str) -> str:
        """What a saved fit files its learned values under. It can never change."""
        return f"{type(self).__name__.lower()}({subject})"

    def former_key(self, subject: str) -> str:
        """Where to look in a saved fit that has nothing under `key`."""
        return self.key(subject)

    def learn(self, x: Array) -> list[float]:
        """Its constants, from the fitted values."""
        return []

    def all_levels(self, seen: list[Level]) -> list[Level]:
        """Its levels, from those that the fitted rows have."""
        return seen

    def suffixes(self, learned: Learned | None) -> list[str]:
        """What each column adds to its name. Without data, nothing is learned.

        One that is added may have no columns.
        """
        return [""]

    def columns(self, x: Array, learned: Learned) -> Array:
        """Along a new last axis. Where an expansion replaces them, typical ones, for priors."""
        return x[..., None]

    def remark(self) -> str:
        """For the printout, after its levels."""
        return ""

    def for_column(self, place: int, times: Expr) -> Self:
        """What is expanded for one column of its `by`, which multiplies it by `times`."""
        return self

    def expand(self, predictor: str, name: str, learned: Learned | None) -> "Expansion":
        """Its own variables, and the expression of them that enters the formula.

        One that is multiplied is asked for each column of each term that holds it, whose label is
        `name`. One that is added is asked once, or for each column of its `by`.
        """
        raise NotImplementedError

    def basis(self, x: Array, learned: Learned) -> Array:
        """The columns that its `Dot` weighs, along a new last axis."""
        raise NotImplementedError


Term = tuple[Factor, ...]
"""A product of factors. The empty one is the intercept."""


@dataclass(frozen=True, eq=False)
class Dot(Expr):
    """A factor's basis, weighed by a variable that has an entry for each of its columns."""

    predictor: str
    factor: Factor
    weights: Variable

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.factor.expr,)

    @property
    def shown(self) -> tuple[str, ...]:
        """The results that the equations write it with."""
        return (self.weights.name,)


@dataclass(frozen=True)
class Expansion:
    """What a factor with an estimated shape adds to a model."""

    variables: tuple[Variable, ...]
    value: Expr
    """Of `Dot`, `Estimate`, numbers and functions."""
    remark: str = ""
    """For the printout: what the data made of it."""


def term_text(term: Term) -> str:
    return ":".join(factor.name for factor in term)


def at_all_cutpoints(term: Term) -> str | None:
    """What a prior calls a term of `cs()`, whatever the cutpoint and the level."""
    is_specific = term and term[0].inside_cs
    return ":".join(f"cs({factor.inside_cs})" for factor in term) if is_specific else None


def is_one_column(term: Term) -> bool:
    """Whatever the data, so that it has one coefficient."""
    return all(factor.is_number for factor in data_factors(term))


def data_factors(term: Term) -> Term:
    """Those whose columns no expansion replaces."""
    return tuple(factor for factor in term if factor.expansion != "multiplied")
