"""Where results and notes go. A stream that is closed, or lacks a character, stops no work."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from stangen.errors import StangenError
from stangen.files.csv_text import csv_text, exact_csv_text
from stangen.files.writing import atomic_write

if TYPE_CHECKING:
    import pandas as pd

STANDARD_OUTPUT = (Path("/dev/stdout"), Path("/dev/fd/1"))

# Windows reports a closed pipe as an invalid argument.
_READER_LEFT = (errno.EPIPE, errno.EINVAL)


class _Stream:
    """Once its reader has left, it drops what it is given."""

    def __init__(self, stream: TextIO, *, holds_results: bool) -> None:
        self._stream, self._holds_results = stream, holds_results
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # typer would write to it directly
            raise AttributeError(name)
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            # What is left in the buffer would fail again when Python exits.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._holds_results and error.errno not in _READER_LEFT:
                raise StangenError(f"Cannot write to standard output: {error.strerror}.") from error
        return len(text)


@contextlib.contextmanager
def forgiving_streams() -> Iterator[None]:
    with (
        # A stream that was closed from the start is None.
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(_Stream(sys.stdout or nowhere, holds_results=True)),
        contextlib.redirect_stderr(_Stream(sys.stderr or nowhere, holds_results=False)),
    ):
        yield


def say(message: str) -> None:
    """Notes go to standard error, so that standard output holds only the result."""
    print(message, file=sys.stderr)


def emit(text: str, output: Path | None) -> None:
    if output is None or output in STANDARD_OUTPUT:
        _print_exactly(text)
        return
    with atomic_write(output) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def emit_table(table: "pd.DataFrame", output: Path | None, *, is_data: bool = False) -> None:
    """A table of data keeps its cells as they are. One of results is made safe for spreadsheets."""
    separator = "\t" if output and output.suffix.lower() == ".tsv" else ","
    emit(exact_csv_text(table, separator) if is_data else csv_text(table, separator), output)


def _print_exactly(text: str) -> None:
    """For tables and programs. In a file or a pipe they are UTF-8, as with -o."""
    stream: Any = sys.stdout
    if hasattr(stream, "reconfigure") and not stream.isatty():
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    print(text.removesuffix("\n"))
