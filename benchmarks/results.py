"""A run's figures, and the folder that keeps them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.records import Effort, Sampled

_ONE_SD = (0.1587, 0.5, 0.8413)
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Result:
    chains: int
    warmup: int
    draws: int
    cpu_seconds: float
    divergences: int
    steps: float
    versions: Mapping[str, str]
    ess: Mapping[str, float]
    quantiles: Mapping[str, Sequence[float]]
    """The median, between the quantiles that lie one sd from a normal's."""

    @classmethod
    def of(cls, sampled: Sampled, effort: Effort) -> "Result":
        import arviz

        draws = sampled.draws
        return cls(
            effort.chains,
            sampled.warmup,
            effort.draws,
            sampled.cpu_seconds,
            sampled.divergences,
            sampled.steps,
            sampled.versions,
            {name: float(arviz.ess(x, method="bulk")) for name, x in draws.items()},
            {name: np.quantile(x, _ONE_SD).tolist() for name, x in draws.items()},
        )

    @property
    def least_ess(self) -> float:
        return min(self.ess.values())

    @property
    def rate(self) -> float:
        return self.least_ess / self.cpu_seconds


@dataclass(frozen=True)
class Agreement:
    shift: float
    """The largest distance between medians, in posterior sds."""
    stretch: float
    """The largest relative difference between the widths of the central 68% intervals."""
    strays: tuple[str, ...]
    """The parameters that differ by more than 0.15, and by more than Monte Carlo error explains."""


def agreement(ours: Sequence[Result], theirs: Sequence[Result]) -> Agreement:
    """Over all seeds. By quantiles, since an sd of three groups has too long a tail for moments."""
    names = list(theirs[0].ess)
    medians, widths, variance = [], [], np.zeros(len(names))
    for runs in (ours, theirs):
        low, median, high = np.mean([[r.quantiles[n] for n in names] for r in runs], axis=0).T
        medians.append(median)
        widths.append(high - low)
        variance += 1 / np.sum([[r.ess[n] for n in names] for r in runs], axis=0)
    shift = np.abs(medians[0] - medians[1]) / (widths[0] / 2)
    stretch = np.abs(widths[1] / widths[0] - 1)
    # A normal sample's median has a standard error of 1.25 / sqrt(n), and its width a smaller one.
    allowed = np.maximum(0.15, _STANDARD_ERRORS * 1.25 * np.sqrt(variance))
    is_close = np.maximum(shift, stretch) <= allowed
    strays = tuple(name for name, close in zip(names, is_close, strict=True) if not close)
    return Agreement(float(shift.max()), float(stretch.max()), strays)


@dataclass(frozen=True)
class Store:
    """One JSON file for each run. One made from other data, models or settings is not reused."""

    folder: Path

    def read(self, name: str, inputs: str) -> Any:
        path = self.folder / f"{name}.json"
        kept = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        return kept["figures"] if kept.get("inputs") == inputs else None

    def write(self, name: str, inputs: str, figures: Any) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f"{name}.partial"
        content = {"inputs": inputs, "figures": asdict(figures)}
        partial.write_text(json.dumps(content, indent=1), encoding="utf-8")
        partial.replace(partial.with_suffix(".json"))
