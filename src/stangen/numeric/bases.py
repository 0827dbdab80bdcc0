"""The columns that a factor, a polynomial or a spline expands to: learned once, then replayed."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.spec import Factor


def contrasts(factor: Factor, count: int) -> Array:
    """One row for each level, and one column for each coefficient."""
    identity = np.eye(count)
    if factor.every_level:
        return identity
    return identity[:, 1:] if factor.kind == "treatment" else identity[:, :-1] - identity[:, -1:]


def learn_basis(factor: Factor, x: Array) -> list[float]:
    """A spline's knots, or the recurrence of polynomials that are orthonormal on x."""
    if factor.kind == "bs":
        inner = np.quantile(x, np.linspace(0, 1, factor.size - factor.degree + 2)[1:-1])
        ends = factor.degree + 1
        return [float(knot) for knot in (*[x.min()] * ends, *inner, *[x.max()] * ends)]
    constants = [float(np.sqrt(x.size))]
    before, current = np.zeros_like(x), np.full_like(x, 1 / constants[0])
    for _ in range(factor.degree if factor.kind == "poly" else 0):
        centre = float(np.sum(x * current**2))
        following = (x - centre) * current - constants[-1] * before
        constants += [centre, float(np.linalg.norm(following))]
        before, current = current, following / constants[-1]
    return constants


def basis(factor: Factor, x: Array, constants: list[float]) -> Array:
    """The columns, along a new last axis."""
    if factor.kind == "raw_poly":
        return np.asarray(x[..., None] ** np.arange(1, factor.degree + 1))
    if factor.kind == "bs":
        from scipy.interpolate import BSpline

        spline = BSpline(constants, np.eye(factor.size + 1)[:, 1:], factor.degree)
        return np.asarray(spline(x))
    columns = [np.zeros_like(x), np.full_like(x, 1 / constants[0])]
    for last_norm, centre, norm in zip(
        constants[::2], constants[1::2], constants[2::2], strict=False
    ):
        columns.append(((x - centre) * columns[-1] - last_norm * columns[-2]) / norm)
    return np.stack(columns[2:], axis=-1)
