"""The constraints that a variable may have, each with the prior that is on it as a whole.

Values are (entries, draws) throughout.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.variables import Variable


class Constraint:
    """This base joins nothing: each entry has its own prior and bounds."""

    stan_type = "vector"
    bounds = (-math.inf, math.inf)
    """Of each entry."""

    def holds(self, variable: Variable, x: Array) -> Array:
        return np.ones(x.shape[1], dtype=bool)

    def complaint(self, names: str, given: str) -> tuple[str, str]:
        """A cause and a fix, for given values that break it."""
        raise NotImplementedError


class Ordered(Constraint):
    stan_type = "ordered"

    def holds(self, variable: Variable, x: Array) -> Array:
        return np.asarray((np.diff(x, axis=0) > 0).all(axis=0))

    def complaint(self, names: str, given: str) -> tuple[str, str]:
        return f"{names} must increase.", "Give a value for each, from lowest to highest."


class Joint(Constraint, ABC):
    """A constraint whose variable has one prior, under the variable's own name."""

    noun: str
    prior: str
    usage: str
    """For messages: where its prior belongs."""

    def freedom(self, variable: Variable) -> int:
        """How many unconstrained numbers it is made of."""
        return len(variable.entries)

    @abstractmethod
    def centre(self, variable: Variable) -> Array:
        """A neutral value of each entry."""

    @abstractmethod
    def log_prior(self, variable: Variable, x: Array, arguments: Sequence[float]) -> Array:
        """Up to a constant."""

    @abstractmethod
    def draw(
        self, variable: Variable, given: Array, arguments: Sequence[float], rng: np.random.Generator
    ) -> Array:
        """Fills the NaN entries. A draw that breaks the constraint is made again."""

    @abstractmethod
    def shares(self, variable: Variable, x: Array) -> Array:
        """Its `freedom` numbers between 0 and 1, which its prior makes independent betas."""

    @abstractmethod
    def from_shares(self, variable: Variable, shares: Array) -> Array: ...

    @abstractmethod
    def share_shapes(self, variable: Variable, arguments: Sequence[float]) -> tuple[Array, Array]:
        """Of those betas."""

    @abstractmethod
    def beta_shapes(
        self, variable: Variable, place: int, arguments: Sequence[float]
    ) -> tuple[float, float]:
        """One entry's own prior, which is a beta stretched over `bounds`."""


class UnitSimplex(Joint):
    stan_type, bounds = "simplex", (0.0, 1.0)
    noun, prior = "a simplex", "dirichlet"
    usage = "dirichlet() is for a simplex, which takes nothing else: simo_* ~ dirichlet(1)"

    def holds(self, variable: Variable, x: Array) -> Array:
        return np.asarray((x >= 0).all(axis=0) & (np.abs(x.sum(axis=0) - 1) < 1e-4))

    def complaint(self, names: str, given: str) -> tuple[str, str]:
        return f"{names} must add up to 1.", "Give shares of the whole, or leave some to be drawn."

    def freedom(self, variable: Variable) -> int:
        return len(variable.entries) - 1

    def centre(self, variable: Variable) -> Array:
        return np.full(len(variable.entries), 1 / len(variable.entries))

    def log_prior(self, variable: Variable, x: Array, arguments: Sequence[float]) -> Array:
        return np.asarray((self._weights(variable, arguments) - 1) @ np.log(x))

    def draw(
        self, variable: Variable, given: Array, arguments: Sequence[float], rng: np.random.Generator
    ) -> Array:
        is_open, x = np.isnan(given[:, 0]), given.copy()
        if is_open.any():
            shares = rng.dirichlet(self._weights(variable, arguments)[is_open], x.shape[1]).T
            x[is_open] = shares * (1 - np.nansum(given, axis=0))
        return x

    def beta_shapes(
        self, variable: Variable, place: int, arguments: Sequence[float]
    ) -> tuple[float, float]:
        weights = self._weights(variable, arguments)
        return weights[place], weights.sum() - weights[place]

    def shares(self, variable: Variable, x: Array) -> Array:
        """What each entry takes of all that the earlier ones leave."""
        return np.asarray((x / np.cumsum(x[::-1], axis=0)[::-1])[:-1])

    def from_shares(self, variable: Variable, shares: Array) -> Array:
        ones = np.ones((1, shares.shape[1]))
        return np.asarray(np.vstack([shares, ones]) * np.vstack([ones, 1 - shares]).cumprod(axis=0))

    def share_shapes(self, variable: Variable, arguments: Sequence[float]) -> tuple[Array, Array]:
        weights = self._weights(variable, arguments)
        return weights[:-1], (weights.sum() - weights.cumsum())[:-1]

    @staticmethod
    def _weights(variable: Variable, arguments: Sequence[float]) -> Array:
        return np.broadcast_to(arguments, len(variable.entries))


class Correlation(Joint):
    stan_type, bounds = "cholesky_factor_corr", (-1.0, 1.0)
    noun, prior = "a correlation matrix", "lkj"
    usage = "lkj() is for cor_* and rescor, and those take nothing else: cor_* ~ lkj(2)"

    @staticmethod
    def matrix(variable: Variable, x: Array) -> Array:
        """(draws, size, size)."""
        matrix = np.tile(np.eye(len(variable.labels)), (x.shape[1], 1, 1))
        for entry, (i, j) in zip(x, variable.entries.values(), strict=True):
            matrix[:, i, j] = matrix[:, j, i] = entry
        return matrix

    def holds(self, variable: Variable, x: Array) -> Array:
        return np.asarray(np.linalg.eigvalsh(self.matrix(variable, x))[:, 0] > 1e-12)

    def complaint(self, names: str, given: str) -> tuple[str, str]:
        cause = f"These correlations are not positive definite, so no data can have them: {given}."
        return cause, "Move one or more of them toward 0."

    def centre(self, variable: Variable) -> Array:
        return np.zeros(len(variable.entries))

    def log_prior(self, variable: Variable, x: Array, arguments: Sequence[float]) -> Array:
        return np.asarray((arguments[0] - 1) * np.linalg.slogdet(self.matrix(variable, x))[1])

    def draw(
        self, variable: Variable, given: Array, arguments: Sequence[float], rng: np.random.Generator
    ) -> Array:
        shapes = self.share_shapes(variable, arguments)[0]
        shares = np.stack([rng.beta(shape, shape, given.shape[1]) for shape in shapes])
        return np.where(np.isnan(given), self.from_shares(variable, shares), given)

    def shares(self, variable: Variable, x: Array) -> Array:
        """The partial correlations, from the Cholesky factor, moved to between 0 and 1."""
        factor = np.linalg.cholesky(self.matrix(variable, x))
        remaining = np.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1]
        places = variable.entries.values()
        return np.stack(
            [(factor[:, j, i] / np.sqrt(remaining[:, j, i]) + 1) / 2 for i, j in places]
        )

    def from_shares(self, variable: Variable, shares: Array) -> Array:
        size, draws = len(variable.labels), shares.shape[1]
        factor, remaining = np.zeros((draws, size, size)), np.ones((draws, size))
        for share, (i, j) in zip(shares, variable.entries.values(), strict=True):
            factor[:, j, i] = (2 * share - 1) * np.sqrt(remaining[:, j])
            remaining[:, j] -= factor[:, j, i] ** 2
        factor[:, range(size), range(size)] = np.sqrt(remaining)
        matrix = factor @ factor.transpose(0, 2, 1)
        return np.stack([matrix[:, i, j] for i, j in variable.entries.values()])

    def share_shapes(self, variable: Variable, arguments: Sequence[float]) -> tuple[Array, Array]:
        columns = np.array([i for i, _ in variable.entries.values()])
        shapes = arguments[0] + (len(variable.labels) - 2 - columns) / 2
        return shapes, shapes

    def beta_shapes(
        self, variable: Variable, place: int, arguments: Sequence[float]
    ) -> tuple[float, float]:
        shape = arguments[0] - 1 + len(variable.labels) / 2
        return shape, shape


JOINT: dict[str, Joint] = {"simplex": UnitSimplex(), "correlation": Correlation()}
CONSTRAINTS: dict[str, Constraint] = {"interval": Constraint(), "ordered": Ordered(), **JOINT}
