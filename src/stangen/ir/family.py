"""What a family is: one record, from which likelihood, prediction and Stan text all derive."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from stangen.ir.arrays import Array


class Distribution(ABC):
    """A distribution in NumPy. Its parameters and every argument broadcast against each other.

    Parameters are (draws, rows), with 1 for either. `cutpoints` and a nominal family's `mu` have
    one more axis in front. Ordinal and nominal outcomes are numbered from 1.
    """

    @abstractmethod
    def log_density(self, y: Array) -> Array:
        """The log density, or the log probability at a count or an atom; -inf off the support."""

    @abstractmethod
    def log_cdf(self, y: Array) -> Array:
        """log P(Y <= y), accurate far into the lower tail, for any real or infinite y."""

    @abstractmethod
    def log_ccdf(self, y: Array) -> Array:
        """log P(Y > y), accurate far into the upper tail, for any real or infinite y."""

    @abstractmethod
    def quantile(self, u: Array) -> Array:
        """The smallest y with P(Y <= y) >= u."""

    @abstractmethod
    def mean(self) -> Array: ...

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.quantile(rng.random(shape))


@dataclass(frozen=True)
class Support:
    """The values that an outcome may take."""

    kind: Literal["real", "count", "binary", "ordinal", "nominal"]
    words: str
    """For messages: 'positive numbers'."""
    lower: float = -math.inf
    upper: float = math.inf
    closed: bool = False
    """The bounds themselves are allowed."""
    atoms: tuple[float, ...] = ()
    """The bounds at which an otherwise continuous family has a point mass."""
    is_circular: bool = False
    """The values are angles, whose mean is a direction."""

    @property
    def is_discrete(self) -> bool:
        return self.kind != "real"

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordinal", "nominal")

    def holds(self, y: Array) -> Array:
        inside = (y > self.lower) & (y < self.upper)
        if self.closed:
            inside |= np.isfinite(y) & ((y == self.lower) | (y == self.upper))
        inside |= np.isin(y, self.atoms)
        return np.asarray(inside & (y == np.floor(y)) if self.is_discrete else inside)


@dataclass(frozen=True)
class FamilyParameter:
    name: str
    meaning: str
    """For comments and printouts: 'residual standard deviation'."""
    links: tuple[str, ...]
    """The links that its formula may have, the default first."""
    lower: float = -math.inf
    upper: float = math.inf
    working: Literal["identity", "log", "logit"] = "identity"
    """The scale on which the formulas take it, so that tails keep their digits."""
    prior: tuple[str, tuple[float, ...]] | None = None
    """Its default prior as a lone number, such as ("gamma", (2, 0.1)). None scales by the data."""
    units: float = 0
    """The power of the outcome's unit (after `Family.transform`) that it is measured in."""
    precision_power: float = 0
    """The power of the outcome's mean over its sd that it also grows with."""
    fixed: float | None = None
    """Its value when the model does not mention it: 1 for `disc`."""
    below_outcome: bool = False
    """It must stay below every outcome that it applies to: a non-decision time."""

    def typical(self, mean: float, sd: float) -> float:
        """Its size for an outcome of this mean and sd."""
        return float(sd**self.units * abs(mean / sd) ** self.precision_power)

    @property
    def stan_name(self) -> str:
        """Its name inside the family's Stan functions, which says the scale: `logit_mu`."""
        if self.name in ("lower", "upper"):  # reserved in Stan
            return f"{self.name}_end"
        return self.name if self.working == "identity" else f"{self.working}_{self.name}"


@dataclass(frozen=True)
class StanForms:
    """A family in Stan.

    Its vector functions are `{stem}_log_density`, `{stem}_logcdf`, `{stem}_logccdf` and
    `{stem}_score`, which is inv_Phi of the CDF. (Stan forbids a vector function whose name ends in
    `_cdf`.) Each returns a vector with one value a row, and takes the outcome and then
    `Family.arguments`, on their working scales. `{stem}_draws_rng` takes the arguments alone. A
    nominal family's `mu` is `array[levels] vector[rows]`.

    The fields from `terms` on are Stan text, from which those functions are written. It may use the
    outcome `y`, the number of rows `N`, `terms`, and `Family.stan_arguments`. A function's text is
    the expression to return or, if it has several lines, its statements.
    """

    stem: str
    statements: Mapping[str, str] = field(default_factory=dict)
    """The right side of a vectorized `y ~ ...`, by the scale on which it takes the first
    parameter: {"logit": "bernoulli_logit({mu})", "identity": "bernoulli({mu})"}. The other
    parameters are on their natural scale. Each may be a real or a vector, and needs brackets if
    it is a sum or a product."""
    faster: Mapping[str, str] = field(default_factory=dict)
    """Statements that are faster but less plain, for a first parameter that is a vector.
    `{no_columns}` is a matrix with a row for each outcome and no columns."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Intermediate values in order, of which a function declares those that it needs. A key is a
    vector's name, or a type and a name."""
    log_density: str = ""
    log_cdf: str = ""
    log_ccdf: str = ""
    score: str = ""
    """Needed only where there is a better way than through the two tails."""
    draws: str = ""

    @property
    def has_rng(self) -> bool:
        return bool(self.draws)


@dataclass(frozen=True)
class Family:
    name: str
    support: Support
    parameters: tuple[FamilyParameter, ...]
    """The first is the one that the outcome's own formula predicts."""
    distribution: Callable[..., Distribution]
    """Takes `arguments` by name."""
    stan: StanForms
    needs: tuple[Literal["trials", "dec"], ...] = ()
    """The additions that it cannot do without."""
    cutpoints: int | Literal["levels"] = 0
    """How many ordered cutpoints it has: a number, or one fewer than the outcome has levels."""
    has_cdf: bool = True
    """It has an ordered CDF, so it can be censored, truncated and a copula's margin."""
    takes_se: bool = False
    transform: Literal["identity", "log"] = "identity"
    """What turns the outcome into the first parameter's scale, for default priors."""
    pooling: Literal["binomial", "gaussian", "repeats"] = "repeats"
    """How rows with equal parameters merge: into sufficient statistics, or only if identical."""
    latent: str | None = None
    """The link that names an ordinal family's latent distribution: 'probit'."""
    latent_links: tuple[str, ...] = ()
    """The choices for `latent`, the default first."""

    @property
    def main(self) -> FamilyParameter:
        return self.parameters[0]

    @property
    def arguments(self) -> tuple[str, ...]:
        names = tuple(parameter.name for parameter in self.parameters)
        return (*self.needs, *names, *(("cutpoints",) if self.cutpoints else ()))

    @property
    def stan_arguments(self) -> tuple[str, ...]:
        """`arguments`, as the family's Stan functions name them."""
        renamed = {parameter.name: parameter.stan_name for parameter in self.parameters}
        return tuple(renamed.get(name, name) for name in self.arguments)
