"""What stangen raises, and the small helpers that word its messages."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from types import FrameType

_WIDEST_EXCERPT = 110


@dataclass(frozen=True)
class Span:
    """A stretch of the text that the user wrote."""

    source: str = field(repr=False)
    start: int
    end: int

    @property
    def text(self) -> str:
        """The stretch itself, on one line."""
        lines = self.source[self.start : self.end].splitlines()
        return " ".join(line.strip() for line in lines)

    def to(self, other: "Span") -> "Span":
        return Span(self.source, self.start, other.end)

    def excerpt(self) -> str:
        """The line that holds the stretch, with carets under it."""
        first = self.source.rfind("\n", 0, self.start) + 1
        line = self.source[first:].partition("\n")[0].rstrip().replace("\t", " ")
        column = self.start - first
        skipped = len(line) - len(line.lstrip())
        if column > _WIDEST_EXCERPT - 20:
            skipped = column - 40
        skipped = min(skipped, column)
        line, column = line[skipped : skipped + _WIDEST_EXCERPT], column - skipped
        width = max(1, min(self.end - self.start, len(line) - column))
        return f"  {line}\n  {' ' * column}{'^' * width}"


class StangenError(Exception):
    """A mistake in the input: the cause, where it is, and the fix."""

    def __init__(self, cause: str, span: Span | None = None, fix: str | None = None) -> None:
        super().__init__(cause, span, fix)
        self.cause, self.span, self.fix = cause, span, fix

    def __str__(self) -> str:
        parts = (self.cause, self.span.excerpt() if self.span else None, self.fix)
        return "\n".join(part for part in parts if part)

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the user's own lines and the message, without stangen's frames."""
        frames = (pair for pair in traceback.walk_tb(self.__traceback__) if not _is_ours(pair[0]))
        # The first frame is IPython's, which runs the cell.
        calls = traceback.StackSummary.extract(frames).format()[1:]
        message = [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())]
        return [*map(str.rstrip, calls), *message]


class TextAsNumberError(StangenError):
    """An expression computes with text."""


class EngineError(StangenError):
    """The sampler is missing, failed or was killed."""


class StartError(EngineError):
    """The sampler found no starting point with a finite density and gradient."""


class SaveError(StangenError):
    """A fit was sampled, but could not be saved. It is this error's `fit`."""

    fit: object


class StangenWarning(UserWarning):
    """Something that the user should hear of, such as dropped rows or divergences."""


class ChainsWarning(StangenWarning):
    """Of the chains that are kept beside an output. A fit's summary does not repeat it."""


def warn(message: str, kind: type[StangenWarning] = StangenWarning) -> None:
    """The warning points at the user's own line, however deep in stangen it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "stangen"


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a misspelling of, if any is close."""
    by_lower = {candidate.lower(): candidate for candidate in sorted(candidates)}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.6)
    return by_lower[close[0]] if close else None


def listing(items: Iterable[object], *, most: int = 8, last: str = "and") -> str:
    """'a, b and c', cut to `most` items and a count of the rest."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def quoted(text: str) -> str:
    """As a Python string, for a fix that shows a call. It may hold quotes of its own."""
    return repr(text) if {*text} & {'"', "\\"} else f'"{text}"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def row_listing(positions: Iterable[int]) -> str:
    """'rows 3 and 7' from zero-based positions: messages count a table's rows from 1."""
    numbers = [int(position) + 1 for position in positions]
    return ("row " if len(numbers) == 1 else "rows ") + listing(numbers, most=5)


def suggestion(name: str, candidates: Iterable[str], noun: str) -> str:
    """The nearest candidate as a question, or else the list of them."""
    names = list(candidates)
    if close := nearest(name, names):
        return f"Did you mean '{close}'?"
    return f"The {noun} are {listing(names, most=30)}." if names else f"There are no {noun}."


def require_known(names: Iterable[str], known: Collection[str], cause: str, noun: str) -> None:
    """Refuses the first name that is not known. `cause` is the message up to that name."""
    for name in names:
        if name not in known:
            raise StangenError(
                f"{cause} '{name}'.", fix=suggestion(str(name), map(str, known), noun)
            )
