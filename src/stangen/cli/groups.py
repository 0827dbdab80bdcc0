"""Options that commands take together: a table's, a model's, a question's and the sampler's.

A command has one parameter for each group. `with_groups` lists the group's options in its place.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.arguments import (
    model_text,
    named_files,
    named_lists,
    named_priors,
    named_values,
    text_columns,
)
from stangen.cli.console import say
from stangen.cli.guard import STUDY_FOLDER
from stangen.errors import StangenError, StangenWarning
from stangen.tables.sources import Unread
from stangen.tables.spelling import plain_number

if TYPE_CHECKING:
    import pandas as pd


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
                model_text(model),
                data,
                family=self.family,
                priors=named_priors(self.prior),
                tables=named_files(self.table) or None,
                parameterization=self.parameterization,
                optimize=not self.no_optimize,
            )
        if not quiet:
            for note in built.notes:
                say(note)
        return built


@dataclass(frozen=True)
class QuestionOptions:
    """What to set, hold and average over, in a table or a figure."""

    between: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=A,B]", help="A column to set, and maybe its levels. Repeatable."
        ),
    ] = None
    at: o.At = None
    over: Annotated[
        str | None, typer.Option(help="rows, or cells to count each once. Default: rows.")
    ] = None
    groups: o.Groups = None

    def read(self, table: "pd.DataFrame") -> dict[str, Any]:
        """Those that were given, as the functions take them."""
        labels = text_columns(table)
        names: list[str] = []
        levels: dict[str, list[Any]] = {}
        for name in self.between or ():
            if "=" in name and name not in table:
                listed = named_lists([name], "--between", labels)
                names += listed
                levels |= listed
            else:
                names.append(name)
        found = {"between": names, "levels": levels, "at": named_values(self.at, "--at", labels)}
        return {n: x for n, x in (found | {"over": self.over, "groups": self.groups}).items() if x}


@dataclass(frozen=True, kw_only=True)
class MeanOptions:
    """What means, contrast and slopes share."""

    question: QuestionOptions
    by: o.By = None
    data: o.Data = None
    free: o.Free = False
    fixed: o.Fixed = None
    each_draw: o.EachDraw = False
    prob: o.Prob = 0.95
    seed: o.Seed = 1

    def read(self, table: "pd.DataFrame") -> dict[str, Any]:
        return self.question.read(table) | {
            "by": self.by,
            "data": self.data,
            "free": self.free,
            "fixed": self.fixed,
            "summary": not self.each_draw,
            "prob": self.prob,
            "seed": self.seed,
        }


@dataclass(frozen=True)
class SamplerOptions:
    """None is an option that was not given, for which a refit takes the fit's own setting."""

    chains: Annotated[int | None, typer.Option(help="How many chains. Default: 4.")] = None
    draws: Annotated[int | None, typer.Option(help="Draws in each chain. Default: 1000.")] = None
    warmup: Annotated[
        int | None, typer.Option(help="Warm-up iterations in each chain. Default: 400 or 1000.")
    ] = None
    seed: Annotated[
        int | None, typer.Option(help="The seed of the random numbers. Default: 1.")
    ] = None
    target_accept: Annotated[
        float | None,
        typer.Option(help="Higher takes smaller steps. Default: 0.8, or what explain says."),
    ] = None
    max_depth: Annotated[
        int | None, typer.Option(help="The sampler's maximum tree depth. Default: 10.")
    ] = None
    engine: Annotated[str | None, typer.Option(help="stanli or cmdstan. Default: stanli.")] = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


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
    MeanOptions: MeanOptions,
    SamplerOptions: SamplerOptions,
    StudyOptions: StudyOptions,
}
"""By a parameter's annotation, what makes its value from the options."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so this gives the command one that lists them all."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        _call(command, given)

    listed = list(_options(command))
    run.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return run


def _options(function: Callable[..., object]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if group := _GROUPS.get(parameter.annotation):
            yield from _options(group)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _call(function: Callable[..., object], given: dict[str, Any]) -> object:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = _GROUPS.get(parameter.annotation)
        arguments[name] = _call(group, given) if group else given[name]
    return function(**arguments)
