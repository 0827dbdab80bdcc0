"""How true values are sampled. The pilot takes each as recorded, or as typical if it is missing."""

from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.latents import Latent
from stangen.ir.spec import Spec
from stangen.ir.variables import Parameters, Prior
from stangen.numeric.latents import location_and_scale, measurements


def standardizable(spec: Spec) -> frozenset[Latent]:
    """Those that can be sampled as distances from what their model and measurement suggest.

    That is centered on a precise measurement, and non-centered where there is a poor one or none.
    A program needs the values before it steps its states.
    """
    parts = {latent: location_and_scale(spec, latent) for latent in spec.latents}
    return frozenset(latent for latent, own in parts.items() if own and not spec.reads_state(*own))


def rough_moments(bound: Bound) -> dict[str, tuple[float, float]]:
    """For the mean and sd of each `me`, an estimate and its variance on the unbounded scale."""
    found = {}
    for latent in (latent for together in bound.layout.spec.measured for latent in together):
        x, precision = measurements(bound.scope(), latent, bound.layout.latent_rows[latent])
        x, noise = x[precision > 0], float(np.median(1 / precision[precision > 0]))
        total = max(float(x.var()), noise)
        variance = max(total - noise, total / 10)
        found[latent.mean_name] = (float(x.mean()), total / x.size)
        found[latent.sd_name] = (variance**0.5, min(1.0, (total / variance) ** 2 / (2 * x.size)))
    return found


def with_held_moments(bound: Bound, parameters: Parameters) -> Parameters:
    """For the pilot, whose likelihood does not hold them."""
    found = dict(parameters)
    for name, (value, _) in rough_moments(bound).items():
        own = parameters[name]
        if own.constant is None and own.lower < value < own.upper:
            found[name] = replace(own, prior=Prior("constant", (value,)))
    return found
