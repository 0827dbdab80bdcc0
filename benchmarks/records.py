"""What a benchmark case is made of, and what all the measurements share."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

HERE = Path(__file__).parent

Array = NDArray[Any]
Places = Mapping[str, tuple[Any, ...]]
"""For each of stangen's result names, a peer's variable and the index within it, from 0."""


@dataclass(frozen=True)
class Stangen:
    parameterization: str = "auto"


@dataclass(frozen=True)
class Brms:
    arguments: str
    """The arguments of `brm`, but for the data, as R code."""
    places: Places
    engine: str = "stanli"


@dataclass(frozen=True)
class Bambi:
    formula: str
    """A Bernoulli model's."""
    priors: Mapping[str, float]
    """The scale of each term's normal prior about 0, or for a bar, that of its sd's half-normal."""
    places: Places
    difference: str = ""
    """How its model differs from the case's, if it does."""


@dataclass(frozen=True)
class Handwritten:
    file: str
    data: Callable[[pd.DataFrame], dict[str, Any]]
    places: Places
    engine: str
    start: Callable[[pd.DataFrame], dict[str, Any]] | None = None

    @property
    def code(self) -> str:
        return (HERE / "stan" / self.file).read_text(encoding="utf-8")


Recipe = Stangen | Brms | Bambi | Handwritten


@dataclass(frozen=True)
class Tool:
    key: str
    """Its name in file names and options."""
    title: str
    recipe: Recipe
    seconds: float
    """A rough cost of one run, so that the longest start first."""
    target: float | None = None
    """How many times its rate stangen should reach."""
    chains: int = 2
    draws: int = 1000
    """With fewer than 1000, the warm-up shrinks in proportion."""


@dataclass(frozen=True)
class Case:
    key: str
    title: str
    model: str
    table: Callable[[], pd.DataFrame]
    parameters: tuple[str, ...]
    """The population parameters, of which the smallest bulk ESS counts."""
    tools: tuple[Tool, ...]
    """stangen at its defaults comes first."""
    peer_table: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame.copy
    """Adds the columns that only stangen can compute for itself."""
    matrices: Callable[[], dict[str, pd.DataFrame]] = dict
    """Known covariances. brms finds each as NAME.csv in its working folder."""


@dataclass(frozen=True)
class Effort:
    chains: int
    draws: int
    warmup: int | None
    """None is the tool's own default."""
    seed: int


@dataclass(frozen=True)
class Sampled:
    draws: Mapping[str, Array]
    """By stangen's result name, each (chain, draw)."""
    cpu_seconds: float
    warmup: int
    divergences: int
    steps: float
    """Leapfrog steps for a draw, on average."""
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Programs:
    """What this machine has of the peers."""

    rscript: str | None
    bambi_python: str | None
    has_cmdstan: bool


def fingerprint(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:16]


def markdown_table(
    columns: Sequence[str], lines: Iterable[Sequence[str]], *, align_right: bool = False
) -> str:
    """Short lines are filled with empty cells. The first column is always aligned left."""
    rules = ["---", *["---:" if align_right else "---"] * (len(columns) - 1)]
    padded = ([*cells, *[""] * (len(columns) - len(cells))] for cells in [columns, rules, *lines])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)
