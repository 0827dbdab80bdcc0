"""A joint prior on coefficients: each is normal, with an sd made of scales that are estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stangen.ir.expressions import Expr
from stangen.ir.variables import Variable


@dataclass(frozen=True)
class Slab:
    """The most that some coefficients' sds can be: `scale` times the root of a parameter."""

    name: str
    scale: float
    coefficients: tuple[str, ...]


@dataclass(frozen=True)
class Scales:
    """What shrinkage priors add to a model."""

    variables: tuple[Variable, ...] = ()
    """Each has its prior as its `default`."""
    sds: Mapping[str, Expr] = field(default_factory=dict)
    """By coefficient."""
    slabs: tuple[Slab, ...] = ()
    texts: Mapping[str, str] = field(default_factory=dict)
    """Each coefficient's prior, as it was written."""

    def __add__(self, other: "Scales") -> "Scales":
        return Scales(
            (*self.variables, *other.variables),
            {**self.sds, **other.sds},
            (*self.slabs, *other.slabs),
            {**self.texts, **other.texts},
        )


@dataclass(frozen=True)
class Shrunk:
    """The coefficients that one such prior covers."""

    names: tuple[str, ...]
    sigma: Expr | None
    """The residual sd that the prior is in units of."""
    rows: float
    """Counted by their weights."""
    suffix: str
    """Tells its scales' names from those of another prior of its kind."""


@dataclass(frozen=True)
class Shrinkage:
    """Each kind in `library/shrinkage.py` adds its options as fields."""

    autoscale: bool = field(default=True, kw_only=True)

    @property
    def needs_rows(self) -> bool:
        return False

    def scales(self, shrunk: Shrunk) -> Scales:
        raise NotImplementedError
