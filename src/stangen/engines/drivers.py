"""The two engines as this process sees them: each turns a job into a request to its child."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stangen.engines.children import Service, ask
from stangen.engines.inlining import for_stanli
from stangen.engines.job import Draws, Job, Keeper, Report, StanValues, stan_json

_STATS = {
    "lp": ("lp__", float),
    "acceptance_rate": ("accept_stat__", float),
    "step_size": ("stepsize__", float),
    "tree_depth": ("treedepth__", int),
    "n_steps": ("n_leapfrog__", int),
    "diverging": ("divergent__", bool),
    "energy": ("energy__", float),
}


class Engine(ABC):
    _service: ClassVar[Service]

    @abstractmethod
    def _program(self, code: str, threads: int) -> dict[str, str]:
        """The arguments that tell the child which program to run."""

    def sample(self, job: Job, report: Report | None = None, keeper: Keeper | None = None) -> Draws:
        """A chain's draws depend on the job and its number, and not on what runs beside it."""
        settings = job.settings
        if job.starts is not None and len(job.starts) != settings.chains:
            raise ValueError(f"{len(job.starts)} starts were given for {settings.chains} chains.")
        parts = dict(keeper.finished if keeper else {})

        def receive(part: tuple[list[int], dict[str, Any], dict[str, Any]], seconds: float) -> None:
            chains, variables, stats = part
            draws = parts[chains[0]] = Draws(
                {name: values for name, values in variables.items() if values.size},
                {name: stats[column].astype(kind) for name, (column, kind) in _STATS.items()},
                seconds,
            )
            if keeper:
                for place, chain in enumerate(chains):
                    keeper.keep(chain, _one_chain(draws, place))

        if missing := [chain for chain in range(settings.chains) if chain not in parts]:
            arguments = {
                **self._program(job.code, settings.threads),
                "data": stan_json(job.data),
                "chains": missing,
                "apart": keeper is not None,
                "starts": None if job.starts is None else [stan_json(s) for s in job.starts],
                "metric": job.metric,
                "inverse_metric": _inverse_metric(job),
                "settings": asdict(settings) | {"cores": settings.parallel_chains},
                "refresh": settings.iterations_between_reports if report else 0,
            }
            ask(self._service, "sample", arguments, {"progress": report, "part": receive})
        return _joined([parts[first] for first in sorted(parts)])

    def log_density(
        self, code: str, data: StanValues, points: Sequence[StanValues]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The log density, Jacobian included, and its unconstrained gradient at each point."""
        given = {"data": stan_json(data), "points": [stan_json(point) for point in points]}
        pairs, _ = ask(self._service, "log_density", {**self._program(code, 1), **given})
        values = np.array([value for value, _ in pairs], dtype=float)
        return values, np.array([slope for _, slope in pairs])

    def version(self) -> str:
        return str(ask(self._service, "version", {})[0])


class Stanli(Engine):
    """The Stan interpreter that is installed with stangen."""

    _service = Service("stanli", "child_stanli.py", "Run `pip install --force-reinstall stanli`.")

    def _program(self, code: str, threads: int) -> dict[str, str]:
        return {"code": for_stanli(code)}


class CmdStan(Engine):
    """Stan's own compiler and sampler. Each program is built once and kept."""

    _service = Service(
        "CmdStan",
        "child_cmdstan.py",
        "Install it, with a C++ compiler, by `conda install -c conda-forge cmdstan` or "
        "`python -m cmdstanpy.install_cmdstan`, and set CMDSTAN to its folder. "
        "The default engine, stanli, needs neither.",
        runs_programs=True,
    )

    def _program(self, code: str, threads: int) -> dict[str, str]:
        arguments = {"code": code, "threaded": threads > 1, "cache": str(_cache() / "cmdstan")}
        return {"executable": ask(self._service, "build", arguments)[0]}


def _one_chain(draws: Draws, place: int) -> Draws:
    return Draws(
        {name: values[place : place + 1] for name, values in draws.variables.items()},
        {name: values[place : place + 1] for name, values in draws.stats.items()},
        draws.cpu_seconds / len(draws.stats["lp"]),
    )


def _joined(parts: Sequence[Draws]) -> Draws:
    if len(parts) == 1:
        return parts[0]
    return Draws(
        {name: np.concatenate([p.variables[name] for p in parts]) for name in parts[0].variables},
        {name: np.concatenate([p.stats[name] for p in parts]) for name in parts[0].stats},
        sum(part.cpu_seconds for part in parts),
    )


def _cache() -> Path:
    from platformdirs import user_cache_dir

    folder = os.environ.get("STANGEN_CACHE") or user_cache_dir("stangen", appauthor=False)
    return Path(folder).expanduser().absolute()


def _inverse_metric(job: Job) -> NDArray[Any] | None:
    if job.variances is None:
        return None
    variances = np.asarray(job.variances, dtype=float)
    if variances.ndim != 1 or not np.all(np.isfinite(variances) & (variances > 0)):
        raise ValueError("The variances must be a vector of positive, finite numbers.")
    return np.diag(variances) if job.metric == "dense_e" else variances
