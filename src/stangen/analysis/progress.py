"""A progress bar that appears only once a question has proved slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from stangen.engines.progress import Advance, progress_bar

Tick = Callable[[int], None]
"""Told how much more is done."""

_PATIENCE = 1.0
"""Seconds."""


@contextmanager
def progress_if_slow(total: int, label: str) -> Iterator[Tick]:
    start, done = time.monotonic(), 0
    advance_to: Advance | None = None
    with ExitStack() as stack:

        def tick(amount: int) -> None:
            nonlocal done, advance_to
            done += amount
            if advance_to is None and time.monotonic() - start >= _PATIENCE:
                advance_to = stack.enter_context(progress_bar(total, label, enabled=True))
            if advance_to:
                advance_to(done)

        yield tick
