"""Families on a closed range: angles, and the uniform."""

import math

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import as_symbol, drawn, fn, named, pi, symbols, u, y
from stangen.library.distributions.derived import Derived
from stangen.library.families.parts import REALS, positive
from stangen.library.special import legendre_rule, sp

lower, upper, mu, kappa = symbols("lower_end", "upper_end", "mu", "kappa")

_WIDTH = named("width", upper - lower)
UNIFORM = Family(
    "uniform",
    REALS,
    (
        FamilyParameter("lower", "lower end", ("identity",), units=1),
        FamilyParameter("upper", "upper end", ("identity",), units=1),
    ),
    Formulas(
        log_density=-fn.log(_WIDTH),
        log_cdf=fn.log((y - lower) / _WIDTH),
        log_ccdf=fn.log((upper - y) / _WIDTH),
        mean=(lower + upper) / 2,
        variance=(upper - lower) ** 2 / 12,
        quantile=lower + u * _WIDTH,
        lower=lower,
        upper=upper,
    ),
    StanForms("uniform", draws="to_vector(uniform_rng(lower_end, upper_end))"),
)


def _von_mises() -> Formulas:
    """On the circle cut at -pi, from where the CDF counts. The mean is the circular mean."""
    centre = named("centre", fn.wrapped_angle(mu))
    log_total = named("log_total", fn.log(2 * pi) + fn.log_scaled_bessel_i0(kappa))
    angle = named("angle", y - centre)
    return Formulas(
        log_density=-2 * kappa * fn.sin(angle / 2) ** 2 - log_total,
        log_cdf=fn.log_von_mises_arc(named("start", -pi - centre), angle, kappa) - log_total,
        log_ccdf=fn.log_von_mises_arc(angle, named("end", pi - centre), kappa) - log_total,
        mean=centre,
        sd=as_symbol(math.inf),  # so that the search covers the whole circle
        draw=drawn("vonmises", centre, kappa),
    )


VON_MISES = Family(
    "von_mises",
    Support(
        "real", "angles in radians from -pi to pi", -math.pi, math.pi, closed=True, is_circular=True
    ),
    (
        FamilyParameter("mu", "mean direction", ("tan_half", "identity")),
        positive("kappa", "concentration", prior=("gamma", (2, 0.01))),
    ),
    _von_mises(),
    StanForms("von_mises", draws="wrapped_angle(to_vector(von_mises_rng(mu, kappa)))"),
)


def resultant(distribution: Distribution) -> Array:
    """The mean of exp(i*Y), whose angle is the circular mean."""
    if isinstance(distribution, Derived) and distribution.family == VON_MISES:
        concentration = distribution.arguments["kappa"]
        length = sp.i1e(concentration) / sp.i0e(concentration)
        return np.asarray(length * np.exp(1j * distribution.mean()))
    low, high = (distribution.quantile(np.array(share)) for share in (1e-9, 1 - 1e-9))
    total = np.zeros((), complex)
    for node, weight in zip(*legendre_rule(48), strict=True):
        angle = low + (high - low) * node
        total = total + weight * np.exp(distribution.log_density(angle) + 1j * angle)
    return np.asarray(total * (high - low))
