"""The families of outcomes, by name: one record for each, which serves NumPy and Stan."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family
from stangen.library.families import (
    accumulators,
    bounded,
    counts,
    positive,
    proportions,
    real,
    shares,
    wiener,
)
from stangen.library.families.ordinal import ORDINAL, ordinal
from stangen.library.families.zeros import hurdle, zero_inflated

_RECORDS = (
    real.GAUSSIAN,
    real.STUDENT,
    real.SKEW_NORMAL,
    real.EXGAUSSIAN,
    real.ASYM_LAPLACE,
    positive.LOGNORMAL,
    positive.SHIFTED_LOGNORMAL,
    positive.GAMMA,
    positive.EXPONENTIAL,
    positive.WEIBULL,
    positive.INVERSE_GAUSSIAN,
    hurdle(positive.LOGNORMAL),
    hurdle(positive.GAMMA),
    wiener.WIENER,
    accumulators.WALD,
    accumulators.LBA,
    bounded.VON_MISES,
    bounded.UNIFORM,
    proportions.BETA,
    zero_inflated(proportions.BETA),
    proportions.ZERO_ONE_INFLATED_BETA,
    proportions.ORDERED_BETA,
    counts.BERNOULLI,
    counts.BINOMIAL,
    counts.BETA_BINOMIAL,
    counts.POISSON,
    counts.NEGBINOMIAL,
    counts.GEOMETRIC,
    zero_inflated(counts.POISSON),
    zero_inflated(counts.NEGBINOMIAL),
    zero_inflated(counts.BINOMIAL),
    hurdle(counts.POISSON),
    hurdle(counts.NEGBINOMIAL),
    *ORDINAL.values(),
    shares.CATEGORICAL,
    shares.MULTINOMIAL,
    shares.DIRICHLET,
)
FAMILIES: Mapping[str, Family] = MappingProxyType({family.name: family for family in _RECORDS})

_R_SPELLINGS = {"Gamma": "gamma", "Beta": "beta", "inverse.gaussian": "inverse_gaussian"}

# From the narrowest support to the widest.
_SUGGESTIONS = (
    ("bernoulli",),
    ("poisson", "negbinomial"),
    ("beta",),
    ("ordered_beta", "zero_one_inflated_beta"),
    ("lognormal", "gamma"),
    ("hurdle_lognormal",),
)


def family_named(name: str, link: str | None = None) -> Family | None:
    """The family of that name, or None: `family_named("cumulative", "probit")`.

    The link matters only if it is among the family's `latent_links`. Any other link gives the
    default record, and is the caller's to check.
    """
    family = FAMILIES.get(_R_SPELLINGS.get(name, name))
    if family is not None and link is not None and link in family.latent_links:
        return ordinal(family.name, link)
    return family


def every_record() -> list[Family]:
    """Each family, its extended records, and each latent distribution of one that has several."""
    plain = (e for each in FAMILIES.values() if not each.latent for e in (each, *each.extended))
    latent = (ordinal(name, link) for name, each in ORDINAL.items() for link in each.latent_links)
    return [*plain, *latent]


def families_for(y: Array) -> list[str]:
    """A few plain families whose support holds all of these values, best first.

    Missing values are ignored. No family holds an infinite one.
    """
    values = np.asarray(y, dtype=float)
    values = values[~np.isnan(values)]
    for names in _SUGGESTIONS:
        if FAMILIES[names[0]].support.holds(values).all():
            return [*names, "gaussian"]
    return ["gaussian", "student"] if np.isfinite(values).all() else []
