"""What goes into an engine, and what comes out. Nothing here knows of formulas."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from stangen.errors import StangenError

StanValues = Mapping[str, Any]
"""Stan variables by name: numbers and NumPy arrays, shaped as declared."""

Report = Callable[[int, int], None]
"""Told a chain's number, from 0, and how many of its iterations are done, warm-up included."""

# The least, the most and a usual value. The engines abort, or wrap around, outside these.
_WHOLE_NUMBERS = {
    "chains": (1, 10_000, 4),
    "draws": (1, 10**9, 1000),
    "warmup": (0, 10**9, 1000),
    "seed": (0, 2**32 - 1, 1),
    "max_depth": (1, 30, 10),
    "cores": (1, 10_000, 4),
    "threads": (1, 1024, 1),
}
_REPORTS_PER_CHAIN = 100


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

    def __post_init__(self) -> None:
        for name in _WHOLE_NUMBERS:
            if name != "cores" or self.cores is not None:
                object.__setattr__(self, name, _whole_number(name, getattr(self, name)))
        rate: Any = self.target_accept
        if not (isinstance(rate, Real) and 0 < float(rate) < 1):
            raise StangenError(
                f"target_accept must be a number above 0 and below 1, not {rate!r}.",
                fix="The default is 0.8. Against divergences, try 0.95 or 0.99.",
            )
        object.__setattr__(self, "target_accept", float(rate))

    @property
    def parallel_chains(self) -> int:
        """How many chains run at once on this machine."""
        return min(self.chains, self.cores or max(1, usable_cores() // self.threads))

    @property
    def iterations(self) -> int:
        """Of each chain, warm-up included."""
        return self.warmup + self.draws

    @property
    def iterations_between_reports(self) -> int:
        return max(1, self.iterations // _REPORTS_PER_CHAIN)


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


class Keeper(Protocol):
    """Holds a job's finished chains, so that an engine samples only the others."""

    @property
    def finished(self) -> Mapping[int, Draws]:
        """By number, from 0, the chains that are not to be sampled."""

    def keep(self, chain: int, draws: Draws) -> None:
        """Told of each other chain when it finishes."""


def stan_json(data: StanValues) -> str:
    """`data` in CmdStan's JSON format, one variable to a line, with no digit lost."""
    lines = []
    for name, value in data.items():
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"The Stan variable {name} holds {array.dtype}, not numbers.")
        numbers = (array.astype(int) if array.dtype.kind == "b" else array).tolist()
        lines.append(f"  {json.dumps(name)}: {json.dumps(numbers, separators=(',', ':'))}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def usable_cores() -> int:
    """The cores that this process may use, which a cluster's scheduler may have narrowed."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _whole_number(name: str, value: object) -> int:
    least, most, usual = _WHOLE_NUMBERS[name]
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise StangenError(
        f"{name} must be a whole number from {least} to {most:,}, not {value!r}.",
        fix=f"For example, {name}={usual}.",
    )
