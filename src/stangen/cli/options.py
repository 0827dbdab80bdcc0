"""The arguments that several commands share, and how each is read."""

import io
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli.console import STANDARD_OUTPUT, print_exactly
from stangen.errors import StangenError
from stangen.files import outputs
from stangen.files.csv_text import csv_text, exact_csv_text
from stangen.files.writing import atomic_write
from stangen.tables.sources import Unread

if TYPE_CHECKING:
    import pandas as pd

ModelText = Annotated[str, typer.Argument(metavar="MODEL", help="The text, a .stangen file, or -.")]
Data = Unread | None
"""`with_groups` makes this of --data and the options that say how to read it."""
Family = Annotated[str | None, typer.Option(help="The first outcome's family.")]
Priors = Annotated[
    list[str] | None,
    typer.Option("--prior", metavar="PRIOR", help='A prior: "beta ~ normal(0, 1)".'),
]
Tables = Annotated[
    list[str] | None,
    typer.Option(
        "--table", "--matrix", metavar="NAME=FILE", help="The labelled matrix of gr(g, cov=NAME)."
    ),
]
Parameterization = Annotated[str, typer.Option(help="auto, centered or noncentered.")]
NoOptimize = Annotated[
    bool, typer.Option("--no-optimize", help="Use the textbook program: no pilot, no merged rows.")
]
FitFile = Annotated[Path, typer.Argument(metavar="FIT", help="A file from stangen fit -o.")]
Prob = Annotated[float, typer.Option(help="The share of the posterior in each interval.")]
TableOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the table to this .csv or .tsv file."),
    outputs.TABLE,
]
Seed = Annotated[int, typer.Option(help="The seed of the random numbers.")]
Threads = Annotated[int, typer.Option(help="Threads within each chain.")]
Design = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=N", help="A column of a crossed table: agent=100 or soa=-1,0,1."),
]
Values = Annotated[
    list[str] | None, typer.Option("--value", metavar="NAME=X", help="A true value: bias=0.5.")
]
Fixed = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to keep as recorded.")
]
Levels = Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="An outcome's levels.")]


def say(message: str) -> None:
    """Notes go to standard error, so that standard output holds only the result."""
    print(message, file=sys.stderr)


def emit(text: str, output: Path | None) -> None:
    if output is None or output in STANDARD_OUTPUT:
        print_exactly(text)
        return
    with atomic_write(output) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def emit_table(table: "pd.DataFrame", output: Path | None, *, is_data: bool = False) -> None:
    """A table of data keeps its cells as they are. One of results is made safe for spreadsheets."""
    separator = "\t" if output and output.suffix.lower() == ".tsv" else ","
    emit(exact_csv_text(table, separator) if is_data else csv_text(table, separator), output)


def model_text(argument: str) -> str:
    if "~" in argument and not (argument.endswith(".stangen") and "\n" not in argument):
        return argument
    try:
        if argument != "-":
            return Path(argument).expanduser().read_text(encoding="utf-8-sig")
        if isinstance(sys.stdin, io.TextIOWrapper) and sys.stdin.encoding != "utf-8-sig":
            sys.stdin.reconfigure(encoding="utf-8-sig")
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise StangenError(f"'{argument}' is not UTF-8 text.", fix="Save it as UTF-8.") from None
    except (OSError, ValueError, RuntimeError):
        raise StangenError(
            f"'{argument[:80]}' is neither a model nor a file that can be read.",
            fix='A model has a "~", and goes in quotes: "y ~ x".',
        ) from None


def prior_options(lines: Iterable[str] | None) -> dict[str, str]:
    priors = {}
    for line in lines or ():
        name, tilde, prior = (part.strip() for part in line.partition("~"))
        if not tilde or name in priors:
            fix = 'Give each name once, as in --prior "beta ~ normal(0, 1)".'
            raise StangenError(f"--prior cannot be {line!r}.", fix=fix)
        priors[name] = prior
    return priors


def table_files(items: Iterable[str] | None) -> dict[str, str]:
    files = {}
    for item in items or ():
        name, _, path = (part.strip() for part in item.partition("="))
        if not (name and path) or name in files:
            fix = "Give each name once, as in --table A=phylogeny.csv."
            raise StangenError(f"--table cannot be {item!r}.", fix=fix)
        files[name] = path
    return files


def cell(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text.strip()


def text_columns(table: "pd.DataFrame") -> list[str]:
    return [name for name in table if any(isinstance(x, str) for x in table[name].unique())]


def lists(
    pairs: Iterable[str] | None, option: str, labels: Collection[str] = ()
) -> dict[str, list[Any]]:
    """Options of the form NAME=A,B. The values of `labels` stay as typed: 1.10 is not 1.1."""
    found: dict[str, list[Any]] = {}
    for pair in pairs or ():
        name, equals, values = (part.strip() for part in pair.rpartition("="))
        if not (name and equals and values) or name in found:
            raise StangenError(
                f"{option} cannot be {pair!r}.", fix=f"Give each name once: {option} NAME=VALUE"
            )
        words = [value.strip() for value in values.split(",")]
        are_labels = name in labels or (option in ("--design", "--levels") and _are_labels(words))
        found[name] = words if are_labels else [cell(word) for word in words]
    return found


def _are_labels(words: list[str]) -> bool:
    """As in a file's column: one is a word or starts with a zero, or two are the same number."""
    cells = [cell(word) for word in words]
    is_padded = any(re.fullmatch(r"0\d+", word) for word in words)
    return is_padded or any(isinstance(x, str) for x in cells) or len({*cells}) < len({*words})


def singles(
    pairs: Iterable[str] | None, option: str, labels: Collection[str] = ()
) -> dict[str, Any]:
    """As `lists`, but a list of one is that one."""
    return {name: v[0] if len(v) == 1 else v for name, v in lists(pairs, option, labels).items()}


def table_option(
    data: Data, design: list[str] | None, labels: Collection[str] = ()
) -> "Unread | pd.DataFrame":
    if bool(data) == bool(design):
        raise StangenError(
            "Give the rows with either --data or --design.",
            fix="For example: --design agent=100 --design trial=120",
        )
    # One whole number is a count, even for a column of labels.
    counts = {name: x for name, x in singles(design, "--design").items() if isinstance(x, int)}
    return data or stangen.design(**lists(design, "--design", labels) | counts)
