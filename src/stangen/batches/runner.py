"""Runs the fits of any study, and gathers them into tables."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import asdict, fields, replace
from typing import Any, Protocol, TypedDict, TypeVar

import pandas as pd

from stangen.batches.folders import Folder, ResultFiles
from stangen.batches.tasks import Key, Record, Sampler, Task, attempt, failure
from stangen.batches.workers import Submit, open_workers
from stangen.engines import Settings, engine_named
from stangen.engines.job import usable_cores
from stangen.engines.progress import progress_bar
from stangen.errors import StangenError, listing, require_known
from stangen.posterior.identity import table_digest
from stangen.posterior.sampling import PLANNED_SETTINGS
from stangen.posterior.version import __version__

_MOST_SUBMITTED = 512
"""Each waiting task may hold a copy of the data."""
_MOST_FITS = 1_000_000
_SETTINGS = {field.name for field in fields(Settings)}
_FIT_COLUMNS = [
    "status",
    "divergences",
    "max_r_hat",
    "min_ess",
    "message",
    "conflict",
    "program",
    "cpu_seconds",
]

_Function = TypeVar("_Function", bound=Callable[..., object])


class _Saveable(Protocol):
    @property
    def table(self) -> pd.DataFrame: ...

    def save(self, folder: str | os.PathLike[str]) -> None: ...


_Result = TypeVar("_Result", bound=_Saveable)


class StudyOptions(TypedDict, total=False):
    """What every study takes. `_OPTIONS_HELP` explains them."""

    seed: int
    chains: int
    draws: int
    warmup: int | None
    target_accept: float | None
    max_depth: int
    engine: str
    cores: int | None
    executor: Executor | None
    scheduler: str | None
    output: str | os.PathLike[str] | None
    progress: bool


_OPTIONS_HELP = """\
Other Parameters
----------------
seed
    With it, the results are the same wherever the fits run. By default 1.
chains, draws, warmup, target_accept, max_depth, engine
    How each fit is sampled, as in `Model.fit`.
cores
    How many of this machine's cores to use. By default, all.
executor, scheduler
    Run the fits on a `concurrent.futures` executor, or on the Dask scheduler at this address.
output
    A folder for the finished fits and the results. The same call resumes from it.
progress
    False hides the progress bar.

"""


def with_options_help(study: _Function) -> _Function:
    """Adds `StudyOptions` to a study's docstring, before its examples."""
    study.__doc__ = (inspect.getdoc(study) or "").replace(
        "Examples\n", f"{_OPTIONS_HELP}Examples\n"
    )
    return study


class Runner:
    """Checks a study's options at once, and runs its tasks later."""

    def __init__(self, options: StudyOptions) -> None:
        _check(options)
        self._options = options
        engine = options.get("engine", "stanli")
        engine_named(engine)
        unset = tuple(name for name in PLANNED_SETTINGS if options.get(name) is None)
        given: dict[str, Any] = {name: x for name, x in options.items() if name in _SETTINGS}
        settings = Settings(**{name: x for name, x in given.items() if name not in unset})
        self._cores = settings.cores or usable_cores()
        self.sampler = Sampler(engine, replace(settings, cores=1), unset)

    def run(
        self, study: Mapping[str, Any], tasks: Iterable[Task], count: int
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The measured rows, and one row for each fit. A failed fit has one empty measured row.

        `study` holds its kind, and whatever else a folder must match to be resumed.
        """
        require_feasible(count)
        labels: dict[Key, dict[str, Any]] = {}
        records: dict[Key, Record] = {}
        options, sampler = self._options, self.sampler
        executor, scheduler = options.get("executor"), options.get("scheduler")
        if executor is None and scheduler is None:
            # With fewer fits than cores, the spare cores run chains.
            spare = max(1, self._cores // count)
            sampler = replace(sampler, settings=replace(sampler.settings, cores=spare))
        with (
            open_workers(min(self._cores, count), executor, scheduler) as submit,
            progress_bar(count, "Fitting", enabled=options.get("progress", True)) as advance_to,
        ):
            folder = self._folder(study)

            def unfinished() -> Iterator[Task]:
                for task in tasks:
                    labels[task.key] = task.labels
                    if folder and (record := folder.finished(task.key)):
                        records[task.key] = record
                        advance_to(len(records))
                    else:
                        yield task

            for key, record in _as_finished(submit, unfinished(), sampler):
                records[key] = record
                if folder:
                    folder.keep(key, record)
                advance_to(len(records))
        return _tables(labels, records)

    def _folder(self, study: Mapping[str, Any]) -> Folder | None:
        if (output := self._options.get("output")) is None:
            return None
        settings = asdict(self.sampler.settings) | dict.fromkeys(self.sampler.unset)
        del settings["cores"], settings["threads"]
        shared = {"engine": self.sampler.engine, "stangen version": __version__}
        return Folder(output, {**study, **settings, **shared})

    def saved(self, result: _Result) -> _Result:
        if (output := self._options.get("output")) is not None:
            ResultFiles(output).hand_over(table_digest(result.table))
            result.save(output)
        return result


def require_feasible(count: int) -> None:
    if count > _MOST_FITS:
        raise StangenError(
            f"This study would take {count:,} fits. The limit is {_MOST_FITS:,}.",
            fix="Use a smaller grid, or fewer replications.",
        )


def _check(options: StudyOptions) -> None:
    known = list(StudyOptions.__annotations__)
    require_known(options, known, "A study has no option", "options of every study")
    places = [name for name in ("cores", "executor", "scheduler") if options.get(name) is not None]
    if len(places) > 1:
        raise StangenError(f"{listing(places)} each say where the fits run.", fix="Give one.")
    if "executor" in places and not isinstance(options["executor"], Executor):
        raise StangenError(
            f"The executor cannot be {options['executor']!r}.",
            fix="Give a concurrent.futures executor. For a Dask client, client.get_executor().",
        )


def _as_finished(
    submit: Submit, tasks: Iterable[Task], sampler: Sampler
) -> Iterator[tuple[Key, Record]]:
    running: dict[Future[Record], Key] = {}

    def collect(*, block: bool) -> Iterator[tuple[Key, Record]]:
        for future in wait(running, None if block else 0, FIRST_COMPLETED).done:
            try:
                record = future.result()
            except Exception as error:  # the worker itself was lost
                record = failure(error)
            yield running.pop(future), record

    try:
        for task in tasks:
            running[submit(attempt, task.work, sampler)] = task.key
            yield from collect(block=len(running) >= _MOST_SUBMITTED)
        while running:
            yield from collect(block=True)
    finally:
        for future in running:
            future.cancel()


def _tables(
    labels: Mapping[Key, dict[str, Any]], records: Mapping[Key, Record]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """In the order of the tasks, whichever finished first."""
    ordered = [(own, records[key]["fit"], records[key]["rows"]) for key, own in labels.items()]
    if not any(rows for _, _, rows in ordered):
        opening = "Every fit failed. The first said:\n" if len(ordered) > 1 else ""
        raise StangenError(opening + ordered[0][1]["message"])
    table = [
        {**own, "status": fit["status"], **row}
        for own, fit, rows in ordered
        for row in rows or [{}]
    ]
    fits = pd.DataFrame([own | fit for own, fit, _ in ordered])
    return pd.DataFrame(table), fits[[*ordered[0][0], *_FIT_COLUMNS]]
