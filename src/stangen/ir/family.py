"""What a family is: one record, from which likelihood, prediction and Stan text all derive."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from stangen.errors import Span
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.symbols import Symbol, is_one, is_zero

DefaultPrior = tuple[str, tuple[float, ...]]
"""A distribution's name and its arguments."""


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

    def variance(self) -> Array | None:
        """Infinite where the tails are too heavy to have one. None leaves it to be integrated."""
        return None

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.quantile(rng.random(shape))

    def rough_points(self) -> list[Array]:
        """Where its quantiles are not smooth: at kinks, and between modes. NaN pads the list."""
        return []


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
    closed_sides: tuple[str, ...] = ()
    """Of `lower` and `upper`, the bounds that are allowed, if it is not `closed` as a whole."""

    def includes(self, side: str) -> bool:
        return self.closed or side in self.closed_sides

    @property
    def is_discrete(self) -> bool:
        return self.kind != "real"

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordinal", "nominal")

    def holds(self, y: Array) -> Array:
        inside = (y > self.lower) & (y < self.upper)
        for side, end in (("lower", self.lower), ("upper", self.upper)):
            inside |= self.includes(side) & np.isfinite(y) & (y == end)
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
    prior: DefaultPrior | None = None
    """Its default prior as a lone number, such as ("gamma", (2, 0.1)). None scales by the data."""
    units: float = 0
    """The power of the outcome's unit (after `Family.transform`) that it is measured in."""
    precision_power: float = 0
    """The power of the outcome's mean over its sd that it also grows with."""
    fixed: float | None = None
    """Its value when the model does not mention it: 1 for `disc`."""
    below_outcome: bool = False
    """It must stay below every outcome that it applies to: a non-decision time."""
    range_around: str = ""
    """It is the width of a range around this other parameter, which must stay within 0 and 1."""
    below: str | None = None
    """Another of the family's parameters that it must stay below."""

    def typical(self, mean: float, sd: float) -> float:
        """Its size for an outcome of this mean and sd."""
        return float(sd**self.units * abs(mean / sd) ** self.precision_power)

    @property
    def stan_name(self) -> str:
        """Its name in the formulas and in Stan, which says the scale: `logit_mu`."""
        if self.name in ("lower", "upper"):  # reserved in Stan
            return f"{self.name}_end"
        return self.name if self.working == "identity" else f"{self.working}_{self.name}"


@dataclass(frozen=True)
class Decided:
    """A time's tails together with its decision, for a copula. `y` counts from any shift."""

    log_share: Symbol
    """The log probability of the decision."""
    middle: Symbol
    """A time that leaves a fair part of that probability on either side."""
    log_tail: Symbol
    """The log probability of the decision after `y` where `late` is 1, and elsewhere by then."""


@dataclass(frozen=True)
class Formulas:
    """A distribution as expressions, from which its NumPy form and its Stan functions both derive.

    They are written in the symbols `y` and `Family.stan_arguments`, and need to hold only inside
    the support. The first four serve both back ends, and the next five NumPy alone. With a
    decision, the density is of it and the time together, and the rest are of the time alone.
    """

    log_density: Symbol
    log_cdf: Symbol | None = None
    log_ccdf: Symbol | None = None
    score: Symbol | None = None
    """inv_Phi of the CDF, where there is a better way than through the two tails."""
    mean: Symbol | None = None
    variance: Symbol | None = None
    """For R². Without it, the variance is summed or integrated."""
    quantile: Symbol | None = None
    """At the probability `u`. Without it, the CDF is searched."""
    sd: Symbol | None = None
    """A bound on the standard deviation, which makes that search quick."""
    draw: Symbol | None = None
    """Without it, a draw is the quantile of a uniform one."""
    lower: Symbol | None = None
    upper: Symbol | None = None
    """The least and the greatest value, where they are not the support's: `trials`."""
    shift: Symbol | None = None
    """The outcome is this plus the variable that the formulas describe: `ndt`."""
    log_between: Symbol | None = None
    """For Stan, if it is quicker than four tails: log P(y < Y <= y_end), for any finite y."""
    tails: Symbol | None = None
    """For Stan, with point masses at both ends: a `Pair` of the CDF and the CCDF, without logs."""
    log_share: Symbol | None = None
    """With point masses at 0 or 1: the log probability of the part that `is_zero` and `is_one`
    pick. Where both are 0, that is the part which the other formulas describe."""
    decided: Decided | None = None
    """Without it, a family with a decision has those from a quadrature of its density."""
    log_never: Symbol | None = None
    """The log probability that the time never comes, if it may not; -1e200 or less for none."""

    def log_share_at(self, *, zero: float = 0, one: float = 0) -> Symbol:
        assert self.log_share
        return _share_at(self.log_share, zero, one)


@cache
def _share_at(log_share: Symbol, zero: float, one: float) -> Symbol:
    return log_share.substituted({is_zero: zero, is_one: one}, keep_names=False)


@dataclass(frozen=True)
class StanForms:
    """What Stan has for a family, besides the functions that its formulas give."""

    stem: str
    """The start of its functions' names: `{stem}_log_density`."""
    statements: Mapping[str, str] = field(default_factory=dict)
    """The right side of a vectorized `y ~ ...`, by the scale on which it takes the first
    parameter: {"logit": "bernoulli_logit({mu})", "identity": "bernoulli({mu})"}. The other
    parameters are on their natural scale. Each may be a real or a vector, and needs brackets if
    it is a sum or a product."""
    faster: Mapping[str, str] = field(default_factory=dict)
    """Statements that are faster but less plain, for a first parameter that is a vector.
    `{no_columns}` is a matrix with a row for each outcome and no columns."""
    draws: str = ""
    """An expression for an outcome on each row. It may use `Family.stan_arguments`."""
    draws_use: tuple[str, ...] = ()
    """The formulas' named terms that it uses too."""
    before_draws: str = ""
    """Statements that come before it. They may use the number of rows, `N`."""

    @property
    def has_rng(self) -> bool:
        return bool(self.draws)


@dataclass(frozen=True)
class Written:
    """What the user wrote of a density of their own."""

    given: Mapping[str, Expr]
    """`density`, and any `lower`, `upper` and `cdf`, in the model's own names."""
    peaks: tuple[Symbol, ...]
    kinks: tuple[Symbol, ...]
    """The outcomes at which the density may have one of each."""
    has_location: bool
    """The family's first parameter only moves the density along the line."""
    span: Span
    cdf_span: Span | None


_NO_PARAMETER = FamilyParameter("", "", ())


@dataclass(frozen=True)
class Racer:
    """One of the times that a race is the shortest of."""

    family: "Family"
    names: Mapping[str, str]
    """What the race calls each of its arguments."""


@dataclass(frozen=True)
class Family:
    """A kind of distribution for an outcome. `docs/adding-a-family.md` shows how to write one."""

    name: str
    support: Support
    parameters: tuple[FamilyParameter, ...]
    """The first is the one that the outcome's own formula predicts."""
    formulas: Formulas
    stan: StanForms
    numpy: Callable[..., Distribution] | None = None
    """A subclass of `Derived`, for what NumPy must do that the formulas cannot say."""
    needs: tuple[Literal["trials", "dec", "thres"], ...] = ()
    """The additions that it cannot do without."""
    cutpoints: int | Literal["levels"] = 0
    """How many cutpoints it has: a number, or one fewer than the outcome has levels."""
    orders_cutpoints: bool = True
    takes_se: bool = False
    is_integrated: bool = False
    """Its density is a quadrature, which is too slow for the pilot to search with."""
    has_residuals: bool = False
    """The outcome is its first parameter plus a symmetric error, which `ar()` can carry on."""
    per_exposure: tuple[str, ...] = ()
    """The parameters that `rate()` multiplies, if it takes that."""
    transform: Literal["identity", "log"] = "identity"
    """What turns the outcome into the first parameter's scale, for default priors."""
    pooling: Literal["binomial", "gaussian", "repeats"] = "repeats"
    """How rows with equal parameters merge: into sufficient statistics, or only if identical."""
    latent: str | None = None
    """The link that names an ordinal family's latent distribution: 'probit'."""
    latent_links: tuple[str, ...] = ()
    """The choices for `latent`, the default first."""
    of_one_column: "Family | None" = None
    """If its outcome is several columns: the family of each alone, with the same parameters. The
    outcome and the first parameter then have one more axis in front."""
    extended: tuple["Family", ...] = ()
    """Its records with further parameters, which a model has only if it passes them by keyword."""
    written: Written | None = None
    """Only a `custom()` has this."""
    racers: tuple[Racer, ...] = ()
    """Only a race has these."""
    has_heavy_tail: bool = False
    """It is a time that may be too long to have a mean, or even infinite: a missed response."""

    @property
    def main(self) -> FamilyParameter:
        """The parameter that the outcome's formula predicts. A written density has only a blank
        one, unless it has a location."""
        has_none = self.written and not self.written.has_location
        return _NO_PARAMETER if has_none else self.parameters[0]

    @property
    def is_gaussian(self) -> bool:
        return self.pooling == "gaussian"

    @property
    def has_options(self) -> bool:
        """Its first parameter is a probability for each level or column."""
        return self.support.kind == "nominal" or self.of_one_column is not None

    @property
    def has_quantiles(self) -> bool:
        """NumPy has its CDF and its quantiles, if only by numerical integration."""
        return self.has_cdf or self.written is not None

    @property
    def has_cdf(self) -> bool:
        """It has an ordered CDF, so it can be censored, truncated and a copula's margin."""
        return self.formulas.log_cdf is not None

    @property
    def forms(self) -> tuple[str, ...]:
        """The ends of the names of its Stan functions, but for `draws_rng`."""
        tails = ("logcdf", "logccdf") if self.has_cdf else ()
        score = ("score",) if tails and "dec" not in self.needs else ()
        between = ("logbetween",) if self.formulas.log_between else ()
        return ("log_density", *tails, *score, *between)

    def needs_in(self, form: str) -> tuple[str, ...]:
        """The additions that one of its Stan functions takes. A time's tails take no decision."""
        is_tail = form in ("logcdf", "logccdf", "logbetween")
        return tuple(need for need in self.needs if not (is_tail and need == "dec"))

    def taking(self, keywords: Collection[str]) -> "Family":
        """The record that has those of its further parameters that are among the keywords."""
        further = (e for e in self.extended if {*e.arguments} <= {*self.arguments, *keywords})
        return max(further, key=lambda record: len(record.parameters), default=self)

    @property
    def further_parameters(self) -> list[str]:
        names = (name for record in self.extended for name in record.arguments)
        return [name for name in dict.fromkeys(names) if name not in self.arguments]

    def is_closed(self, side: str) -> bool:
        """The formula of its density holds on its `lower` or its `upper` edge too."""
        return self.support.includes(side) or bool(self.formulas.upper and not self.written)

    @property
    def arguments(self) -> tuple[str, ...]:
        names = tuple(parameter.name for parameter in self.parameters)
        return (*self.needs, *names, *self.shared_arguments)

    @property
    def shared_arguments(self) -> tuple[str, ...]:
        """Those that all rows share: the cutpoints, and how many of them each group has."""
        sizes = ("sizes",) if "thres" in self.needs else ()
        return ("cutpoints", *sizes) if self.cutpoints else ()

    @property
    def stan_arguments(self) -> tuple[str, ...]:
        """`arguments`, as the formulas and the Stan functions name them."""
        renamed = {parameter.name: parameter.stan_name for parameter in self.parameters}
        return tuple(renamed.get(name, name) for name in self.arguments)
