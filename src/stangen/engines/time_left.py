"""How long sampling will still take, judged from when each chain reported."""

import bisect
import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stangen.engines.job import Settings

_FIRST_METRIC, _LEAST_FOR_WINDOWS = 100, 150
"""Stan first adapts its metric at this iteration, in a warm-up of at least so many. An iteration
before that can take ten times as long as one after, so it says nothing of the pace."""
_LEAST_REPORTS = 3
"""A chain's pace is not judged from fewer."""


@dataclass(frozen=True)
class Estimate:
    seconds: float
    is_rough: bool
    """No chain is past its warm-up."""


@dataclass(frozen=True)
class _Course:
    """The seconds from a chain's start to each of some iterations, its last one included."""

    iterations: NDArray[np.float64]
    seconds: NDArray[np.float64]

    def until(self, iterations: tuple[int, ...]) -> NDArray[np.float64]:
        return np.interp(iterations, self.iterations, self.seconds)


class TimeLeft:
    """One thread may report while another asks."""

    def __init__(self, settings: Settings, finished: Iterable[int] = ()) -> None:
        self._settings, self._finished = settings, {*finished}
        self._reports: dict[int, list[tuple[int, float]]] = {}

    def report(self, chain: int, iterations: int, now: float) -> None:
        self._reports[chain] = [*self._reports.get(chain, ()), (iterations, now)]

    @property
    def has_started(self) -> bool:
        return bool(self._reports)

    @property
    def share_done(self) -> float:
        each = self._settings.iterations
        done = sum(own[-1][0] for own in self._reports.copy().values())
        return (done + each * len(self._finished)) / (each * self._settings.chains)

    def estimate(self, now: float) -> Estimate | None:
        """None while every chain is early in its warm-up."""
        settings, started = self._settings, self._reports.copy()
        adapted = _FIRST_METRIC if settings.warmup >= _LEAST_FOR_WINDOWS else settings.warmup
        for since in (settings.warmup, adapted):
            found = {chain: self._course(own, since, now) for chain, own in started.items()}
            if courses := {chain: course for chain, course in found.items() if course}:
                return Estimate(self._seconds(started, courses, now), since < settings.warmup)
        return None

    def _course(self, reports: list[tuple[int, float]], since: int, now: float) -> _Course | None:
        """What the chain took so far, and the rest at its pace since that iteration."""
        settings, (done, last) = self._settings, reports[-1]
        iterations, times = np.array(reports).T
        if done == settings.iterations:
            return _Course(iterations, times - times[0])
        # Warm-up keeps getting faster, so only its later half counts.
        first = bisect.bisect_left(iterations, max(since, min(done // 2, settings.warmup)))
        if len(reports) - first < _LEAST_REPORTS:
            return None
        counted, start = done - iterations[first], times[first]
        # A report that is overdue shows that the chain has slowed down.
        overdue = (now - start) / (counted + settings.iterations_between_reports)
        end = last + max((last - start) / counted, overdue) * (settings.iterations - done)
        return _Course(np.append(iterations, settings.iterations), np.append(times, end) - times[0])

    def _seconds(
        self, started: dict[int, list[tuple[int, float]]], courses: dict[int, _Course], now: float
    ) -> float:
        """A chain with no course of its own follows the others', and takes the first free core."""
        settings = self._settings
        usual = float(np.mean([course.seconds[-1] for course in courses.values()]))
        busy = []
        for chain, reports in started.items():
            done, elapsed = reports[-1][0], now - reports[0][1]
            if done == settings.iterations:
                continue
            if chain in courses:
                whole = float(courses[chain].seconds[-1])
            else:
                # It is somewhere between its last report and its next.
                between = (done, done + settings.iterations_between_reports)
                least, most = np.mean([course.until(between) for course in courses.values()], 0)
                due = min(max(elapsed, least), most)
                # Its lag or lead counts for more, the longer it has run.
                slowness = (elapsed + usual / 4) / (due + usual / 4) if usual else 1
                whole = elapsed + (usual - due) * slowness
            busy.append(max(0, whole - elapsed))
        cores = sorted(busy + [0.0] * (settings.parallel_chains - len(busy)))
        for _ in range(settings.chains - len(self._finished) - len(started)):
            heapq.heapreplace(cores, cores[0] + usual)
        return max(cores)


def in_words(seconds: float) -> str:
    """With no more digits than an estimate deserves."""
    if seconds < 57.5:
        return f"{max(1, round(seconds)) if seconds < 10 else 5 * round(seconds / 5)} s"
    if seconds < 59.5 * 60:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h" if seconds < 10 * 3600 else f"{seconds / 3600:.0f} h"
