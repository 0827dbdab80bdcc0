"""Gives every command that takes a table the options of `stangen.read`."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from stangen.errors import StangenError
from stangen.tables.sources import Unread
from stangen.tables.spelling import plain_number


def _unread(
    data: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="A table: CSV, Excel, Parquet, Stata, SPSS or -. To stack files, repeat it or "
            'quote a pattern: "sub-*.csv".',
        ),
    ] = None,
    sep: Annotated[
        str | None, typer.Option(metavar="X", help="The character between cells, or tab.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table's code page, such as gbk.")
    ] = None,
    sheet: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A workbook's sheet. Repeat to stack.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="[COLUMN=]CODE", help="What marks a missing cell: null or rating=99."),
    ] = None,
) -> Unread | None:
    if not data:
        if sep or encoding or sheet or missing:
            cause = "--sep, --encoding, --sheet and --missing say how to read --data."
            raise StangenError(cause, fix="Add --data FILE, or leave them out.")
        return None
    codes: dict[str, list[str | float]] = {}
    for item in missing or ():
        column, _, listed = item.rpartition("=")
        codes.setdefault(column.strip() or "*", []).extend(map(_code, listed.split(",")))
    return Unread(
        data if len(data) > 1 else data[0],
        "\t" if sep in ("tab", r"\t") else sep,
        encoding,
        sheet[0] if sheet and len(sheet) == 1 else sheet or None,
        codes or None,
    )


def _code(text: str) -> str | float:
    """99 is a number, and so also 99.0. 007, 1.10 and what is in quotes are as written."""
    number = plain_number(text.strip())
    return text.strip().strip('"') if number is None else number


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with its `data` made from the options of `_unread`."""
    own, shared = inspect.signature(command).parameters, inspect.signature(_unread).parameters
    if "data" not in own:
        return command

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = {name: given.pop(name) for name in shared}
        models = [given.get("model"), given.get("source"), *given.get("models", ())]
        if "-" in models and "-" in (options["data"] or ()):
            cause = "Only one of the model and the data can come from -."
            raise StangenError(cause, fix="Put the other in a file.")
        command(data=_unread(**options), **given)

    listed = [p for name in own for p in (shared.values() if name == "data" else [own[name]])]
    run.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return run
