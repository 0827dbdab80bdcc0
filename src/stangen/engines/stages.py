"""What a fit is doing, shown once it has proved slow: as a bar, or in a log as a few lines."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator

from stangen.engines.job import Report, Settings
from stangen.engines.progress import Line, in_notebook, is_watched, live_line
from stangen.engines.time_left import TimeLeft, in_words

_PATIENCE = 1.0
"""Seconds before a bar is shown."""
_LOG_PATIENCE = 30.0
"""Seconds before the first line of a log."""
_LOG_LONGEST_GAP = 1800.0
_SECONDS_BETWEEN_LOOKS = 0.25


class Stages:
    """The stage that a fit has reached, which the thread of `shown_stages` reads and shows."""

    def __init__(self, label: str = "", *, is_shown: bool = False) -> None:
        self._is_shown = is_shown
        self._stage: str | TimeLeft = label

    def begin(self, label: str) -> None:
        self._stage = label

    def begin_sampling(self, settings: Settings, finished: Iterable[int] = ()) -> Report | None:
        """Gives None if nobody would see the reports, which spares the engine."""
        left = self._stage = TimeLeft(settings, finished)
        if not self._is_shown:
            return None
        return lambda chain, iterations: left.report(chain, iterations, time.monotonic())

    def say(self, message: str) -> None:
        """A line that stays, however quick the fit."""
        if self._is_shown:
            _print(message)

    def line(self, now: float) -> Line:
        if isinstance(stage := self._stage, str):
            return Line(stage)
        if not stage.has_started:
            return Line("Building the program")
        if (left := stage.estimate(now)) is None:
            return Line("Warming up", stage.share_done, "too early to tell the time left")
        if left.is_rough:
            return Line("Warming up", stage.share_done, f"perhaps {in_words(left.seconds)} left")
        return Line("Sampling", stage.share_done, f"about {in_words(left.seconds)} left")


@contextlib.contextmanager
def shown_stages(first: str, *, enabled: bool) -> Iterator[Stages]:
    """A thread does the showing, since planning and building give no sign of life."""
    stages, is_over = Stages(first, is_shown=enabled), threading.Event()
    if not enabled:
        yield stages
        return
    show = _draw if is_watched() else _log
    thread = threading.Thread(target=show, args=(stages, time.monotonic(), is_over), daemon=True)
    thread.start()
    try:
        yield stages
    finally:
        is_over.set()
        thread.join()


def shown_planning() -> contextlib.AbstractContextManager[Stages]:
    """For a call that has no `progress=` to silence it, so it leaves nothing in a log."""
    return shown_stages("Planning", enabled=is_watched())


def _draw(stages: Stages, start: float, is_over: threading.Event) -> None:
    if not is_over.wait(_PATIENCE):
        with live_line(stages.line(time.monotonic()), start) as show:
            while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
                show(stages.line(time.monotonic()))


def _log(stages: Stages, start: float, is_over: threading.Event) -> None:
    log, pause = Log(), _LOG_PATIENCE
    while not is_over.wait(pause):
        now, pause = time.monotonic(), 4 * _SECONDS_BETWEEN_LOOKS
        if text := log.entry(stages.line(now), now - start):
            _print(text)


class Log:
    """Picks the lines worth a log's space: a new stage, and others at gaps that double."""

    def __init__(self) -> None:
        self._last, self._due = "", 0.0

    def entry(self, line: Line, elapsed: float) -> str | None:
        news = line.label + line.remark.partition(" ")[0]  # the first estimate is news too
        if news == self._last and elapsed < self._due:
            return None
        self._last, self._due = news, elapsed + min(elapsed, _LOG_LONGEST_GAP)
        minutes, seconds = divmod(int(elapsed), 60)
        details = "" if line.share is None else f": {int(100 * line.share)}%, {line.remark}"
        return f"[{minutes // 60}:{minutes % 60:02}:{seconds:02}] {line.label}{details}"


def _print(text: str) -> None:
    # A notebook shows standard error in red, as if something had gone wrong.
    stream = sys.stdout if in_notebook() else sys.stderr
    # A log that is closed or full must not cost the fit.
    with contextlib.suppress(OSError, ValueError):
        if stream is not None:
            stream.write(text + "\n")
            stream.flush()
