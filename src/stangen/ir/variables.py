"""What a model estimates: variables, and the prior and bounds of each of their entries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from stangen.ir.expressions import Estimate, Expr, parts

Role = Literal["coefficient", "shape", "weight", "cutpoint", "group_sd", "correlation"]


@dataclass(frozen=True)
class Prior:
    """A distribution of `library/priors.py`, with its arguments and any bounds."""

    distribution: str
    arguments: tuple[float | Expr, ...]
    """An expression is of `Estimate`, numbers and functions."""
    lower: float = -math.inf
    upper: float = math.inf
    source: Literal["written", "default", "scaled"] = "written"
    """A scaled prior is a default whose numbers come from the data."""
    shift: tuple[tuple[str, float], ...] = ()
    """It is on the parameter plus these others times their weights: a centered intercept."""

    @property
    def numbers(self) -> tuple[float, ...]:
        """The arguments, with NaN for each one that is estimated."""
        return tuple(math.nan if isinstance(a, Expr) else a for a in self.arguments)

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        """The result names that its arguments use."""
        used = parts(*(a for a in self.arguments if isinstance(a, Expr)))
        return tuple(part.name for part in used if isinstance(part, Estimate))

    @property
    def needs(self) -> tuple[str, ...]:
        """The result names whose values it cannot be evaluated without."""
        return (*self.hyperparameters, *(name for name, _ in self.shift))

    @property
    def is_settled(self) -> bool:
        """False while the data that would scale it is lacking, and some of its numbers are NaN."""
        numbers = [a for a in self.arguments if not isinstance(a, Expr)]
        return not any(map(math.isnan, (*numbers, *(weight for _, weight in self.shift))))


@dataclass(frozen=True)
class Variable:
    """Numbers that are declared, constrained and sampled together."""

    name: str
    entries: Mapping[str, tuple[int, ...]] = field(compare=False)
    """Each number's result name, and its index within the variable."""
    constraint: str
    """A key of `library.constraints.CONSTRAINTS`."""
    role: Role
    """Shapes and weights belong to a kind of term, or to a shrinkage prior. Weights are many, and
    mean little one by one, so summaries leave them out as they do a group's deviations."""
    meaning: str
    labels: tuple[str, ...] = ()
    """The levels of its dimension. A number has none, and a matrix has them both ways."""
    dimension: str = ""
    """What its labels are, if the data decides how many there are."""
    default: Prior | None = None
    """Its default prior, if that does not depend on the data. A shape that has none gets a prior
    in its formula's units, as a group's sd does."""
    lower: float = -math.inf
    """Of each entry, whatever its prior."""
    unit: float = field(default=1.0, compare=False)
    """For a shape with no `default`: about how much 1 of it moves its formula. NaN if unknown."""

    @property
    def is_scalar(self) -> bool:
        return self.name in self.entries


def scalar(
    name: str,
    meaning: str,
    *,
    role: Role = "shape",
    lower: float = -math.inf,
    default: Prior | None = None,
    unit: float = 1.0,
) -> Variable:
    """A variable that is one number."""
    return Variable(
        name, {name: ()}, "interval", role, meaning, default=default, lower=lower, unit=unit
    )


def vector_entries(names: tuple[str, ...]) -> dict[str, tuple[int, ...]]:
    return {name: (place,) for place, name in enumerate(names)}


@dataclass(frozen=True)
class Simplex:
    """Parameters that add up to at most `total`: a mixture's weights, all but the last."""

    names: tuple[str, ...]
    total: float


@dataclass(frozen=True)
class Range:
    """Two parameters that keep `middle`, plus or minus half of `width`, within 0 and 1."""

    middle: str
    width: str


@dataclass(frozen=True)
class Parameter:
    """What one prior is on: an entry of a variable, or the whole of a simplex or a matrix."""

    name: str
    variable: Variable
    prior: Prior | None = None
    lower: float = -math.inf
    upper: float = math.inf
    upper_from_data: bool = False
    """The upper bound is the fastest response, where there is one."""
    simplex: Simplex | None = None
    range: Range | None = None

    @property
    def is_entry(self) -> bool:
        return self.name in self.variable.entries

    @property
    def constant(self) -> float | None:
        fixed = self.prior is not None and self.prior.distribution == "constant"
        return self.prior.numbers[0] if self.prior and fixed else None

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.lower) or math.isfinite(self.upper)

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        return self.prior.hyperparameters if self.prior else ()


Parameters = Mapping[str, Parameter]


def parameter_of(parameters: Parameters, name: str) -> Parameter:
    """What has the prior of a result: itself, or the simplex that it is an entry of."""
    return parameters.get(name) or next(
        p for p in parameters.values() if name in p.variable.entries
    )
