"""The distributions that a prior may have, under Stan's names and parameterizations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.spec import Prior


@dataclass(frozen=True)
class Distribution:
    arguments: tuple[str, ...]
    """Their names. All but `location`, `lower`, `upper`, `value` and `skew` must be positive."""
    scipy: Callable[..., tuple[str, tuple[float, ...], float, float]] | None = None
    """Gives the name, shapes, location and scale of the same distribution in scipy.stats."""
    lower: float = -math.inf
    upper: float = math.inf
    log_density: Callable[..., Array] | None = None
    """At x, given the arguments. The pilot asks often, and scipy.stats is slow to check them."""


def _normal(x: Array, location: float, scale: float) -> Array:
    return np.asarray(-(((x - location) / scale) ** 2) / 2 - np.log(scale * math.sqrt(2 * math.pi)))


def _cauchy(x: Array, location: float, scale: float) -> Array:
    return np.asarray(-2 * np.log(np.hypot(1, (x - location) / scale)) - np.log(math.pi * scale))


_PLACED = ("location", "scale")
DISTRIBUTIONS = {
    "normal": Distribution(_PLACED, lambda m, s: ("norm", (), m, s), log_density=_normal),
    "student_t": Distribution(("df", *_PLACED), lambda df, m, s: ("t", (df,), m, s)),
    "cauchy": Distribution(_PLACED, lambda m, s: ("cauchy", (), m, s), log_density=_cauchy),
    "logistic": Distribution(_PLACED, lambda m, s: ("logistic", (), m, s)),
    "double_exponential": Distribution(_PLACED, lambda m, s: ("laplace", (), m, s)),
    "gumbel": Distribution(_PLACED, lambda m, s: ("gumbel_r", (), m, s)),
    "skew_normal": Distribution((*_PLACED, "skew"), lambda m, s, a: ("skewnorm", (a,), m, s)),
    "exp_mod_normal": Distribution(
        (*_PLACED, "rate"), lambda m, s, rate: ("exponnorm", (1 / (s * rate),), m, s)
    ),
    "lognormal": Distribution(_PLACED, lambda m, s: ("lognorm", (s,), 0, math.exp(m)), 0),
    "exponential": Distribution(("rate",), lambda rate: ("expon", (), 0, 1 / rate), 0),
    "gamma": Distribution(("shape", "rate"), lambda a, rate: ("gamma", (a,), 0, 1 / rate), 0),
    "inv_gamma": Distribution(("shape", "scale"), lambda a, s: ("invgamma", (a,), 0, s), 0),
    "weibull": Distribution(("shape", "scale"), lambda a, s: ("weibull_min", (a,), 0, s), 0),
    "frechet": Distribution(("shape", "scale"), lambda a, s: ("invweibull", (a,), 0, s), 0),
    "chi_square": Distribution(("df",), lambda df: ("chi2", (df,), 0, 1), 0),
    "inv_chi_square": Distribution(("df",), lambda df: ("invgamma", (df / 2,), 0, 0.5), 0),
    "rayleigh": Distribution(("scale",), lambda s: ("rayleigh", (), 0, s), 0),
    "pareto": Distribution(("minimum", "shape"), lambda low, a: ("pareto", (a,), 0, low), 0),
    "beta": Distribution(("a", "b"), lambda a, b: ("beta", (a, b), 0, 1), 0, 1),
    "beta_proportion": Distribution(
        ("mean", "precision"), lambda m, k: ("beta", (m * k, (1 - m) * k), 0, 1), 0, 1
    ),
    "von_mises": Distribution(("location", "kappa"), lambda m, k: ("vonmises_line", (k,), m, 1)),
    "uniform": Distribution(("lower", "upper"), lambda a, b: ("uniform", (), a, b - a)),
    "lkj": Distribution(("eta",)),
    "constant": Distribution(("value",)),
    "flat": Distribution(()),
}
SIGNED_ARGUMENTS = frozenset(["location", "lower", "upper", "value", "skew"])


def support(prior: Prior) -> tuple[float, float]:
    """The bounds that a prior puts on its parameter."""
    record = DISTRIBUTIONS[prior.distribution]
    given = dict(zip(record.arguments, prior.arguments, strict=True))
    lower = given.get("lower", given.get("minimum", record.lower))
    upper = given.get("upper", record.upper)
    if "kappa" in given:
        lower, upper = given["location"] - math.pi, given["location"] + math.pi
    return max(lower, prior.lower), min(upper, prior.upper)


def in_scipy(prior: Prior) -> tuple[Any, tuple[float, ...]] | None:
    """The scipy.stats distribution and its arguments, before any bounds; None if it has none."""
    from scipy import stats

    convert = DISTRIBUTIONS[prior.distribution].scipy
    if convert is None:
        return None
    name, shapes, location, scale = convert(*prior.arguments)
    return getattr(stats, name), (*shapes, location, scale)
