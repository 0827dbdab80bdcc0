"""Families for the time that one accumulator of evidence takes to reach its threshold."""

import math
from dataclasses import replace

from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms
from stangen.ir.symbols import drawn, fn, named, pi, symbols, y
from stangen.library.families.parts import NDT, POSITIVES, positive

mu, threshold, start, sd, ndt = symbols("mu", "threshold", "start", "sd", "ndt")

_DRIFT_LINKS = ("identity", "log", "softplus")


def _wald() -> Formulas:
    """With a negative drift, the probability of never arriving lies at infinity."""
    root = named("root", fn.sqrt(y))
    z = named("z", (mu * y - threshold) / root)
    # Infinite unless the drift is positive.
    pace = 1 / fn.abs(fn.max(mu, 0))
    recedes = named("recedes", fn.is_positive(-mu))
    log_ever = 2 * threshold * (recedes * mu + recedes - 1)
    return Formulas(
        log_density=fn.log(threshold / (fn.sqrt(2 * pi) * y * root)) - 0.5 * z**2,
        log_cdf=fn.log_sum_exp(fn.log_Phi(z), fn.log_delayed(-z, 2 * threshold / root)),
        log_ccdf=fn.log_wald_survival(y, mu, threshold),
        mean=threshold * pace,
        variance=threshold * pace**3,
        draw=drawn("passage_or_never", threshold, mu),
        shift=ndt,
        log_never=fn.log1m_exp(log_ever) + 1e200 * (recedes - 1),
    )


WALD = Family(
    "wald",
    POSITIVES,
    (
        FamilyParameter("mu", "drift rate", _DRIFT_LINKS, units=-0.5),
        replace(positive("threshold", "threshold", units=0.5), precision_power=0.5),
        NDT,
    ),
    _wald(),
    StanForms("wald"),
    has_heavy_tail=True,
)

_BALLISTIC = (y, mu, threshold, named("top_start", fn.checked_start(start, threshold)), sd)
# With the drift's sd as the unit of evidence, a distance is measured as a time is.
_DISTANCE = replace(positive("threshold", "threshold", units=1), precision_power=1)
LBA = Family(
    "lba",
    POSITIVES,
    (
        FamilyParameter("mu", "mean drift rate", _DRIFT_LINKS, prior=("normal", (1, 2))),
        _DISTANCE,
        replace(_DISTANCE, name="start", meaning="highest starting point", below="threshold"),
        replace(positive("sd", "sd of the drift rate", prior=("lognormal", (0, 1))), fixed=1),
        NDT,
    ),
    Formulas(
        log_density=fn.log_lba_density(*_BALLISTIC),
        log_cdf=fn.log_lba_arrival(*_BALLISTIC),
        log_ccdf=fn.log_lba_survival(*_BALLISTIC),
        # Drifts near 0 leave a tail that falls as 1/y.
        mean=math.inf * threshold,
        variance=math.inf * threshold,
        draw=drawn("ballistic_time", mu, threshold, start, sd),
        shift=ndt,
    ),
    StanForms("lba"),
    has_heavy_tail=True,
)
