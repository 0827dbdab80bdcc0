"""Progress bars, on standard error in a terminal and in the cell's output in a notebook."""

import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, Task

Advance = Callable[[int], None]
"""Told how much of the total is done."""

_SECONDS_BETWEEN_FRAMES = 0.2


@dataclass(frozen=True)
class Line:
    """What a bar shows, besides the time that has passed."""

    label: str
    share: float | None = None
    """How much is done, from 0 to 1, if that is known."""
    remark: str = ""


Show = Callable[[Line], None]


@contextmanager
def progress_bar(total: int, label: str, *, enabled: bool) -> Iterator[Advance]:
    """A bar that lasts for a `with` block. It is silent if disabled, or if stderr is a pipe.

    with progress_bar(50, "Fitting", enabled=True) as advance_to:
        advance_to(1)
    """
    if enabled and is_watched():
        with live_line(Line(label, 0), time.monotonic()) as show:
            yield lambda done: show(Line(label, done / max(1, total)))
    else:
        yield lambda done: None


def is_watched() -> bool:
    """Whether output goes to a terminal or a notebook, where a bar can be redrawn in place."""
    return in_notebook() or _in_terminal()


def live_line(line: Line, start: float) -> AbstractContextManager[Show]:
    """A bar that is gone after the block. `start` is the work's, by `time.monotonic`."""
    return (_notebook_line if in_notebook() else _TERMINAL.line)(line, start)


def _in_terminal() -> bool:
    if sys.stderr is None or getattr(sys.stderr, "closed", False):
        return False
    return sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _new_progress() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[remark]}", markup=False),
        console=Console(stderr=True),
        get_time=time.monotonic,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=1 / _SECONDS_BETWEEN_FRAMES,
    )


def _add_task(progress: "Progress", line: Line, start: float) -> "Task":
    number = progress.add_task(line.label, total=None, remark="")
    task = next(task for task in progress.tasks if task.id == number)
    task.start_time = start
    _set(task, line)
    return task


def _set(task: "Task", line: Line) -> None:
    # `Progress.update` cannot take a total away again.
    task.description, task.fields["remark"] = line.label, line.remark
    task.completed, task.total = line.share or 0, None if line.share is None else 1


class _Terminal:
    """One live display for all threads: two would draw over each other."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._progress: Progress | None = None

    @contextmanager
    def line(self, line: Line, start: float) -> Iterator[Show]:
        with self._lock:
            progress = self._progress = self._progress or _new_progress()
            task = _add_task(progress, line, start)
        try:
            with self._lock:
                progress.start()
            yield lambda line: _set(task, line)
        finally:
            with self._lock:
                if len(progress.tasks) == 1:
                    self._progress = None
                    progress.stop()
                progress.remove_task(task.id)


_TERMINAL = _Terminal()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_TERMINAL.reset)


@contextmanager
def _notebook_line(line: Line, start: float) -> Iterator[Show]:
    # rich's own live display needs ipywidgets; a display handle works in every notebook.
    display = importlib.import_module("IPython.display")
    progress = _new_progress()
    task = _add_task(progress, line, start)
    handle = display.display(progress.make_tasks_table(progress.tasks), display_id=True)
    is_over = threading.Event()

    def redraw() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_FRAMES):
            handle.update(progress.make_tasks_table(progress.tasks))

    thread = threading.Thread(target=redraw, daemon=True)
    thread.start()
    try:
        yield lambda line: _set(task, line)
    finally:
        is_over.set()
        thread.join()
        handle.update({"text/plain": "", "text/html": ""}, raw=True)
