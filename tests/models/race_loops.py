"""Racers' times and the example races, from SciPy and quadrature, without stangen."""

import math

import numpy as np
from scipy import integrate, stats


class Wald:
    def __init__(self, drift, threshold):
        # Given that it finishes, a path that drifts away takes as long as its mirror image.
        self.time = stats.invgauss(1 / abs(drift * threshold), scale=threshold**2)
        self.finishing = min(1, math.exp(2 * drift * threshold))

    def pdf(self, t):
        return self.finishing * self.time.pdf(t)

    def sf(self, t):
        return 1 - self.finishing + self.finishing * self.time.sf(t)


class Ballistic:
    """Averages over the start, by a fixed rule that suits ordinary times."""

    nodes, weights = np.polynomial.legendre.leggauss(60)

    def __init__(self, drift, threshold, start, sd=1):
        self.distances = threshold - start * (self.nodes + 1) / 2
        self.drift, self.sd, self.positive = drift, sd, stats.norm.cdf(drift / sd)

    def pdf(self, t):
        density = stats.norm.pdf(self.distances / t, self.drift, self.sd) / self.positive
        return self.weights @ (density * self.distances / t**2) / 2

    def sf(self, t):
        arrived = stats.norm.sf(self.distances / t, self.drift, self.sd) / self.positive
        return 1 - self.weights @ arrived / 2


def density(racers, winner, t):
    if t <= 0:
        return 0.0
    return math.prod(r.pdf(t) if k == winner else r.sf(t) for k, r in enumerate(racers))


def moment(racers, winner, power=0, start=0, end=np.inf):
    return integrate.quad(lambda t: t**power * density(racers, winner, t), start, end)[0]
