"""The decisions that a program is written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.layout import Layout
from stangen.ir.spec import Block
from stangen.ir.variables import Parameters, Variable
from stangen.library.terms.gaussian_process import Process


@dataclass(frozen=True)
class Strategy:
    """How the user asks for a model to be computed. It never changes the posterior."""

    parameterization: str = "auto"
    optimize: bool = True


@dataclass(frozen=True)
class Form:
    """How one block of group effects is sampled."""

    kind: Literal["centered", "noncentered", "adaptive", "joint", "related", "noiseless"]
    reason: str

    @property
    def is_plain(self) -> bool:
        return self.kind in ("centered", "noncentered")


@dataclass(frozen=True, eq=False)
class Quadratic:
    """A log-likelihood of x, approximated as (pull + coupling * given)'x - x' information x / 2.

    For a group, the arrays hold one such form a level: (effects, effects, levels),
    (effects, levels) and (effects, levels, given).
    """

    information: Array
    pull: Array
    coupling: Array


@dataclass(frozen=True, eq=False)
class Scaled:
    """Entries whose priors share an estimated location or scale, given those of earlier sets."""

    names: tuple[str, ...]
    quadratic: Quadratic
    axes: Array | None
    """If they have one prior: directions along which the information is a diagonal, which spares
    each gradient a factorization. The quadratic is then along those."""


@dataclass(frozen=True, eq=False)
class ScaledProcess(Scaled):
    """A Gaussian process's standard normal numbers. The quadratic is of some of its weights."""

    process: Process
    places: Array
    """Which those are. The others are left non-centered."""
    others: Array
    """How the pull moves with those others: (places, weights)."""
    to_pilot: Array
    """Takes the weights to the units in which later parameters are given them."""


@dataclass(frozen=True, eq=False)
class Related:
    """A group with a known covariance. Its effects are `axes` times those of independent levels,
    whose log-likelihood the quadratic is."""

    group: Group
    axes: Array | None
    """None if the levels are independent themselves."""
    quadratic: Quadratic
    rivals: tuple[str, ...]
    """Other sds. The quadratic is divided by `noise` times the vector of 1 and their squares."""
    noise: Array


@dataclass(frozen=True, eq=False)
class Geometry:
    """A change of variables that makes the posterior close to independent standard normals.

    The `given` parameters are sampled as they are, but for the last ones, which are `scaled`. Given
    those, the `coefficients` are centre + spread * w. The vector of w and the `joint_groups`'
    effects is sampled by `joint`, and given all of that, each of the other groups by its own form.
    """

    given: tuple[str, ...]
    coefficients: tuple[str, ...]
    centre: Array
    spread: Array
    joint_groups: tuple[Group, ...]
    joint: Quadratic
    groups: Mapping[Group, Quadratic]
    scaled: tuple[Scaled, ...]
    related: tuple[Related, ...]
    """Their effects follow the `given` parameters, and count among those for all that is later."""
    noiseless: Related | None = None
    """A lone group that is given all the rest, as the `groups` are."""

    @property
    def scaled_names(self) -> list[str]:
        return [name for each in self.scaled for name in each.names]


@dataclass(frozen=True, eq=False)
class Choice:
    """What `auto` makes of the pilot."""

    forms: Mapping[Group, Form] = field(default_factory=dict)
    geometry: Geometry | None = None
    is_fallback: bool = False
    """If a geometry was found, and is not used."""
    target_accept: float | None = None
    """If the sampler's usual one would not do."""


@dataclass(frozen=True, eq=False)
class Collapse:
    """Rows that share every predictor, merged into one."""

    kind: Literal["binomial", "gaussian", "repeats"]
    first: Array
    """One row of the table for each merged row."""
    count: Array
    """How many rows, or for "binomial" how many trials, each stands for."""
    total: Array
    """The sum of the outcome."""
    squares: Array
    """The sum of its squared distances from its mean."""


@dataclass(frozen=True)
class Options:
    """What a program must do beyond the model."""

    threads: int = 1
    generate: tuple[str, ...] = ()
    priors_as_data: bool = False
    """Written priors' numbers are data too, so that one build serves a grid of them."""


@dataclass(frozen=True, eq=False)
class Plan:
    layout: Layout
    parameters: Parameters
    bound: Bound | None
    forms: Mapping[Block, Form]
    options: Options = field(default_factory=Options)
    geometry: Geometry | None = None
    collapse: Collapse | None = None
    noncentered: frozenset[Variable] = frozenset()
    """Those that are sampled in units of a prior whose location or scale is estimated."""
    standardized: frozenset[Latent] = frozenset()
    """The true values that are sampled on unit scale, given their model and measurement."""
    anchors: Mapping[Variable, int] = field(default_factory=dict)
    """The place of the cutpoint from which a set is measured, where that is not its first."""
    is_optimized: bool = False
    """Speed may come before the textbook's spelling."""
    is_textbook: bool = False
    """It is for people to take away: it needs only the table's columns, and its priors are
    literals."""
