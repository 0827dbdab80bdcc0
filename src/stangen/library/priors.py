"""The distributions that a prior may have, under Stan's names and parameterizations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.variables import Prior


@dataclass(frozen=True)
class PriorDistribution:
    arguments: tuple[str, ...]
    """Their names, which say their `argument_range`."""
    scipy: Callable[..., tuple[str, tuple[float, ...], float, float]] | None = None
    """Gives the name, shapes, location and scale of the same distribution in scipy.stats."""
    lower: float = -math.inf
    upper: float = math.inf
    support: Callable[..., tuple[float, float]] | None = None
    """Its bounds, if its arguments set them."""
    is_symmetric: bool = False
    """About its location."""
    is_variadic: bool = False
    """Its one argument may be given for each entry of its variable."""
    log_density: Callable[..., Array] | None = None
    """At x, given the arguments. The pilot asks often, and scipy.stats is slow to check them."""


def _normal(x: Array, location: Array, scale: Array) -> Array:
    return np.asarray(-(((x - location) / scale) ** 2) / 2 - np.log(scale * math.sqrt(2 * math.pi)))


def _cauchy(x: Array, location: Array, scale: Array) -> Array:
    return np.asarray(-2 * np.log(np.hypot(1, (x - location) / scale)) - np.log(math.pi * scale))


_PLACED = ("location", "scale")
DISTRIBUTIONS = {
    "normal": PriorDistribution(
        _PLACED, lambda m, s: ("norm", (), m, s), log_density=_normal, is_symmetric=True
    ),
    "student_t": PriorDistribution(
        ("df", *_PLACED), lambda df, m, s: ("t", (df,), m, s), is_symmetric=True
    ),
    "cauchy": PriorDistribution(
        _PLACED, lambda m, s: ("cauchy", (), m, s), log_density=_cauchy, is_symmetric=True
    ),
    "logistic": PriorDistribution(_PLACED, lambda m, s: ("logistic", (), m, s), is_symmetric=True),
    "double_exponential": PriorDistribution(
        _PLACED, lambda m, s: ("laplace", (), m, s), is_symmetric=True
    ),
    "gumbel": PriorDistribution(_PLACED, lambda m, s: ("gumbel_r", (), m, s)),
    "skew_normal": PriorDistribution((*_PLACED, "skew"), lambda m, s, a: ("skewnorm", (a,), m, s)),
    "exp_mod_normal": PriorDistribution(
        (*_PLACED, "rate"), lambda m, s, rate: ("exponnorm", (1 / (s * rate),), m, s)
    ),
    "lognormal": PriorDistribution(_PLACED, lambda m, s: ("lognorm", (s,), 0, np.exp(m)), 0),
    "exponential": PriorDistribution(("rate",), lambda rate: ("expon", (), 0, 1 / rate), 0),
    "gamma": PriorDistribution(("shape", "rate"), lambda a, rate: ("gamma", (a,), 0, 1 / rate), 0),
    "inv_gamma": PriorDistribution(("shape", "scale"), lambda a, s: ("invgamma", (a,), 0, s), 0),
    "weibull": PriorDistribution(("shape", "scale"), lambda a, s: ("weibull_min", (a,), 0, s), 0),
    "frechet": PriorDistribution(("shape", "scale"), lambda a, s: ("invweibull", (a,), 0, s), 0),
    "chi_square": PriorDistribution(("df",), lambda df: ("chi2", (df,), 0, 1), 0),
    "inv_chi_square": PriorDistribution(("df",), lambda df: ("invgamma", (df / 2,), 0, 0.5), 0),
    "rayleigh": PriorDistribution(("scale",), lambda s: ("rayleigh", (), 0, s), 0),
    "pareto": PriorDistribution(
        ("minimum", "shape"),
        lambda low, a: ("pareto", (a,), 0, low),
        support=lambda low, _: (low, math.inf),
    ),
    "beta": PriorDistribution(("a", "b"), lambda a, b: ("beta", (a, b), 0, 1), 0, 1),
    "beta_proportion": PriorDistribution(
        ("mean", "precision"), lambda m, k: ("beta", (m * k, (1 - m) * k), 0, 1), 0, 1
    ),
    "von_mises": PriorDistribution(
        ("location", "kappa"),
        lambda m, k: ("vonmises_line", (k,), m, 1),
        support=lambda m, _: (m - math.pi, m + math.pi),
    ),
    "uniform": PriorDistribution(
        ("lower", "upper"), lambda a, b: ("uniform", (), a, b - a), support=lambda a, b: (a, b)
    ),
    "lkj": PriorDistribution(("eta",)),
    "dirichlet": PriorDistribution(("concentration",), is_variadic=True),
    "constant": PriorDistribution(("value",)),
    "flat": PriorDistribution(()),
}


def argument_range(meaning: str) -> tuple[float, float, str]:
    """What an argument of that name lies strictly between, and the same in words."""
    if meaning in ("location", "lower", "upper", "value", "skew"):
        return -math.inf, math.inf, "a finite number"
    return (0, 1, "between 0 and 1") if meaning == "mean" else (0, math.inf, "positive")


def support(prior: Prior) -> tuple[float, float]:
    """The bounds that a prior puts on its parameter."""
    lower, upper = own_support(prior)
    return max(lower, prior.lower), min(upper, prior.upper)


def own_support(prior: Prior) -> tuple[float, float]:
    """Its distribution's, before `lower=` and `upper=`."""
    record = DISTRIBUTIONS[prior.distribution]
    return record.support(*prior.numbers) if record.support else (record.lower, record.upper)


def named_arguments(prior: Prior) -> dict[str, float | Expr]:
    return dict(zip(DISTRIBUTIONS[prior.distribution].arguments, prior.arguments, strict=False))


def in_scipy(name: str, arguments: Sequence[Any]) -> tuple[Any, tuple[Any, ...]] | None:
    """The scipy.stats distribution and its arguments, before any bounds; None if it has none."""
    from scipy import stats

    convert = DISTRIBUTIONS[name].scipy
    if convert is None:
        return None
    name, shapes, location, scale = convert(*arguments)
    return getattr(stats, name), (*shapes, location, scale)
