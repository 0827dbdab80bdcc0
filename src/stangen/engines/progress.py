"""Progress bars, on standard error in a terminal and in the cell's output in a notebook."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from stangen.engines.job import Report, Settings

if TYPE_CHECKING:
    from rich.progress import Progress

Advance = Callable[[int], None]
"""Told how much of the total is done."""

_SECONDS_BETWEEN_FRAMES = 0.2


def progress_bar(total: int, label: str, *, enabled: bool) -> AbstractContextManager[Advance]:
    """A bar that lasts for a `with` block. It is silent if disabled, or if stderr is a pipe.

    with progress_bar(50, "Fitting", enabled=True) as advance_to:
        advance_to(1)
    """
    if enabled and _in_notebook():
        return _notebook_bar(total, label)
    if enabled and _in_terminal():
        return _TERMINAL.bar(total, label)
    return nullcontext(lambda done: None)


@contextmanager
def sampling_progress(settings: Settings, *, enabled: bool) -> Iterator[Report | None]:
    """One bar for all chains. Gives None if nobody would see it, which spares the engine."""
    if not (enabled and (_in_notebook() or _in_terminal())):
        yield None
        return
    done = [0] * settings.chains
    total = settings.chains * (settings.warmup + settings.draws)
    with progress_bar(total, "Sampling", enabled=True) as advance_to:

        def report(chain: int, iterations: int) -> None:
            done[chain] = iterations
            advance_to(sum(done))

        yield report


def _in_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _new_progress() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=1 / _SECONDS_BETWEEN_FRAMES,
    )


class _Terminal:
    """One live display for all threads: two would draw over each other."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._progress: Progress | None = None

    @contextmanager
    def bar(self, total: int, label: str) -> Iterator[Advance]:
        with self._lock:
            progress = self._progress = self._progress or _new_progress()
            task = progress.add_task(label, total=total)
        try:
            with self._lock:
                progress.start()
            yield lambda done: progress.update(task, completed=done)
        finally:
            with self._lock:
                if len(progress.tasks) == 1:
                    self._progress = None
                    progress.stop()
                progress.remove_task(task)


_TERMINAL = _Terminal()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_TERMINAL.reset)


@contextmanager
def _notebook_bar(total: int, label: str) -> Iterator[Advance]:
    # rich's own live display needs ipywidgets; a display handle works in every notebook.
    display = importlib.import_module("IPython.display")
    progress = _new_progress()
    task = progress.add_task(label, total=total)
    handle = display.display(progress.make_tasks_table(progress.tasks), display_id=True)
    drawn = time.monotonic()

    def advance_to(done: int) -> None:
        nonlocal drawn
        progress.update(task, completed=done)
        if time.monotonic() - drawn >= _SECONDS_BETWEEN_FRAMES:
            drawn = time.monotonic()
            handle.update(progress.make_tasks_table(progress.tasks))

    try:
        yield advance_to
    finally:
        handle.update(display.HTML(""))
