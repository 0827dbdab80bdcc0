"""What goes into an engine, and what comes out. Nothing here knows of formulas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

StanValues = Mapping[str, Any]
"""Stan variables by name: numbers and NumPy arrays, shaped as declared."""

Report = Callable[[int, int], None]
"""Told a chain's number, from 0, and how many of its iterations are done, warm-up included."""


@dataclass(frozen=True)
class Settings:
    chains: int = 4
    draws: int = 1000
    warmup: int = 1000
    seed: int = 1
    target_accept: float = 0.8
    max_depth: int = 10
    cores: int | None = None
    """How many chains run at once. None is as many as the machine has cores."""
    threads: int = 1
    """Threads within each chain, for a program that calls `reduce_sum`."""


@dataclass(frozen=True)
class Job:
    code: str
    data: StanValues
    settings: Settings
    starts: Sequence[StanValues] | None = None
    """For each chain, a value for every variable of the `parameters` block, as declared."""
    metric: Literal["diag_e", "dense_e"] = "diag_e"
    variances: NDArray[Any] | None = None
    """A first guess at the posterior variance of each unconstrained parameter."""


@dataclass(frozen=True)
class Draws:
    variables: Mapping[str, NDArray[Any]]
    """Every saved variable, as (chain, draw, *its shape). Those of size zero are absent."""
    stats: Mapping[str, NDArray[Any]]
    """lp, acceptance_rate, step_size, tree_depth, n_steps, diverging and energy: (chain, draw)."""
    cpu_seconds: float
    """CPU time outside this process, a C++ build left out."""


class Engine(Protocol):
    def sample(self, job: Job, report: Report | None = None) -> Draws: ...

    def log_density(
        self, code: str, data: StanValues, points: Sequence[StanValues]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The log density, Jacobian included, and its unconstrained gradient at each point."""
        ...

    def version(self) -> str: ...
