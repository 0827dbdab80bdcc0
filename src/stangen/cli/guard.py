"""What every command goes through before it starts: a check of its inputs and outputs.

An option that names an output carries its `Format`. Every other argument that names a file counts
as an input, so a command has nothing to declare about those.
"""

import functools
import inspect
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from typer.models import OptionInfo

from stangen.cli.arguments import named_files
from stangen.cli.console import STANDARD_OUTPUT
from stangen.errors import StangenError
from stangen.files.outputs import Format, check_output, same_file
from stangen.tables.sources import data_files

STUDY_FOLDER = Format("a study", ())
"""A study checks its own folder, where it replaces nothing but what it wrote."""

_STREAMS = {0: "standard input", 1: "standard output", 2: "standard error"}


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    formats = _output_formats(command)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        inputs = list(_inputs({name: x for name, x in given.items() if name not in formats}))
        earlier: dict[str, Path] = {}
        for name, written in formats.items():
            path, option = given[name], f"--{name.replace('_', '-')}"
            if path is None or written is STUDY_FOLDER:
                continue
            _require_apart(option, path, earlier)
            check_output(path, written, inputs)
            earlier[option] = path
        models = [given.get("model"), given.get("source"), *given.get("models", ())]
        if "-" in models and "-" in (given.get("data") or ()):
            cause = "Only one of the model and the data can come from -."
            raise StangenError(cause, fix="Put the other in a file.")
        command(**given)

    return run


def _output_formats(command: Callable[..., None]) -> dict[str, Format]:
    formats = {}
    for name, parameter in inspect.signature(command).parameters.items():
        kind, *marks = get_args(parameter.annotation)
        is_option = any(isinstance(mark, OptionInfo) for mark in marks)
        if found := [mark for mark in marks if isinstance(mark, Format)]:
            formats[name] = found[0]
        elif name == "output" or (is_option and kind in (Path, Path | None)):
            raise TypeError(f"'{name}' of {command.__name__} needs the Format that it writes.")
    return formats


def _inputs(given: Mapping[str, Any]) -> Iterator[Path]:
    yield from data_files(given.get("data") or None)
    for path in named_files(given.get("table") or given.get("matrix")).values():
        yield from data_files(path)
    for value in given.values():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str | Path):
                yield Path(os.path.expanduser(item))


def _require_apart(option: str, path: Path, earlier: Mapping[str, Path]) -> None:
    """Refuses a file that another output, or a redirection by the shell, also leads to."""
    target = os.path.expanduser(path)
    if path in STANDARD_OUTPUT or (os.path.exists(target) and not os.path.isfile(target)):
        return
    rivals = [other for other, taken in earlier.items() if same_file(path, taken)]
    rivals += [name for number, name in _STREAMS.items() if _is_redirected(number, target)]
    if rivals:
        raise StangenError(
            f"{option} would overwrite '{path}', which is also {rivals[0]}.",
            fix="Name another file.",
        )


def _is_redirected(descriptor: int, path: str) -> bool:
    try:
        opened = os.fstat(descriptor)
        return stat.S_ISREG(opened.st_mode) and os.path.samestat(opened, os.stat(path))
    except OSError:
        return False
