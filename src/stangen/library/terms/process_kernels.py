"""The covariance functions of Gaussian processes, each for an sd and a length scale of 1.

A Matérn kernel of smoothness nu is the Fourier transform of a Student t density with 2 nu degrees
of freedom, and the squared exponential that of a normal one. Their spectra follow from that.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array


@dataclass(frozen=True)
class Kernel:
    name: str
    """brms's, which Stan's functions have too."""
    title: str
    correlation: Callable[[Array], Array]
    """At distances in length scales."""
    freedom: float
    """Of its spectrum."""
    highest: float
    """The frequency that a basis must reach. Along one input, about 1% of the variance lies beyond
    it; for the exponential kernel 5%, which is close to white noise."""
    reach: float
    """How far the inputs must be from their mirror images in a basis's boundary. The smoother the
    kernel, the more the data makes of a faint correlation with those."""

    def log_spectrum(self, squares: Array, inputs: int) -> Array:
        """The log density of frequencies with these squared lengths."""
        if math.isinf(df := self.freedom):
            return np.asarray(-(squares + inputs * math.log(2 * math.pi)) / 2)
        constant = math.lgamma((df + inputs) / 2) - math.lgamma(df / 2)
        constant -= inputs * math.log(df * math.pi) / 2
        return np.asarray(constant - (df + inputs) / 2 * np.log1p(squares / df))


def _exp_quad(r: Array) -> Array:
    return np.asarray(np.exp(-(r**2) / 2))


def _matern52(r: Array) -> Array:
    return np.asarray((1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r))


def _matern32(r: Array) -> Array:
    return np.asarray((1 + 3**0.5 * r) * np.exp(-(3**0.5) * r))


def _exponential(r: Array) -> Array:
    return np.asarray(np.exp(-r))


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("exp_quad", "squared exponential", _exp_quad, math.inf, 2.75, 3.6),
        Kernel("matern52", "Matérn 5/2", _matern52, 5, 4.16, 2.8),
        Kernel("matern32", "Matérn 3/2", _matern32, 3, 5.37, 2.3),
        Kernel("exponential", "exponential", _exponential, 1, 12.7, 2.3),
    )
}
