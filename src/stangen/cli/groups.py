"""Options that several commands take together: a table's, a model's and the sampler's.

A command has one parameter for each group. `with_groups` lists the group's options in its place.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.guard import STUDY_FOLDER
from stangen.cli.questions import QuestionOptions
from stangen.errors import StangenError, StangenWarning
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


@dataclass(frozen=True)
class ModelOptions:
    family: o.Family = None
    prior: o.Priors = None
    table: o.Tables = None
    parameterization: o.Parameterization = "auto"
    no_optimize: o.NoOptimize = False

    def build(self, model: str, data: object, *, quiet: bool = False) -> "stangen.Model":
        """The model, with its notes said unless the command's result will hold them."""
        if data is not None:
            from stangen.tables.reading import read_frame

            data = read_frame(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StangenWarning)
            built = stangen.Model(
                o.model_text(model),
                data,
                family=self.family,
                priors=o.prior_options(self.prior),
                tables=o.table_files(self.table) or None,
                parameterization=self.parameterization,
                optimize=not self.no_optimize,
            )
        if not quiet:
            for note in built.notes:
                o.say(note)
        return built


@dataclass(frozen=True)
class SamplerOptions:
    seed: o.Seed = 1
    chains: Annotated[int, typer.Option(help="How many chains.")] = 4
    draws: Annotated[int, typer.Option(help="Draws in each chain.")] = 1000
    warmup: Annotated[int | None, typer.Option(help="Warm-up iterations in each chain.")] = None
    target_accept: Annotated[
        float | None,
        typer.Option(help="Higher takes smaller steps. Default: 0.8, or what explain says."),
    ] = None
    max_depth: Annotated[int, typer.Option(help="The sampler's maximum tree depth.")] = 10
    engine: Annotated[str, typer.Option(help="stanli or cmdstan.")] = "stanli"

    @property
    def chosen(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}


@dataclass(frozen=True)
class StudyOptions(SamplerOptions):
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            help="Write tables, figures and finished fits here. Run again to resume.",
        ),
        STUDY_FOLDER,
    ] = None
    cores: Annotated[int | None, typer.Option(help="How many cores to use. Default: all.")] = None
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask scheduler.")
    ] = None


_GROUPS: dict[object, Callable[..., object]] = {
    o.Data: _unread,
    ModelOptions: ModelOptions,
    QuestionOptions: QuestionOptions,
    SamplerOptions: SamplerOptions,
    StudyOptions: StudyOptions,
}
"""By a parameter's annotation, what makes its value from the options."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so this gives the command one that lists them all."""
    listed: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if make := _GROUPS.get(parameter.annotation):
            groups[name] = make
            listed += inspect.signature(make).parameters.values()
        else:
            listed.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, make in groups.items():
            options = inspect.signature(make).parameters
            given[name] = make(**{option: given.pop(option) for option in options})
        command(**given)

    listed = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in listed]
    run.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return run
