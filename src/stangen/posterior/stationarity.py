"""Checks that the fitted process of an outcome's residuals settles."""

from collections.abc import Iterator

import numpy as np

from stangen.errors import listing
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.numeric.rows import Values

_TOLERATED = 0.05


def unsettled_residuals(spec: Spec, values: Values) -> Iterator[str]:
    for residuals in (outcome.residuals for outcome in spec.scored if outcome.residuals):
        for names, sign, word in (
            (residuals.ar, 1, "stationary"),
            (residuals.ma, -1, "invertible"),
        ):
            draws = np.array([sign * values[name] for name in names]).T
            if names and (share := np.mean(_largest_root(draws) >= 1)) > _TOLERATED:
                yield (
                    f"In {share:.0%} of the draws, {listing(names)} are not {word}, so forecasts "
                    "may grow without bound. Try a trend in the formula, or a lower order."
                )


def _largest_root(coefficients: Array) -> Array:
    """For each draw, how fast the recursion with these coefficients grows."""
    draws, order = coefficients.shape
    companion = np.tile(np.eye(order, k=-1), (draws, 1, 1))
    companion[:, 0] = coefficients
    return np.asarray(np.abs(np.linalg.eigvals(companion)).max(axis=1))
