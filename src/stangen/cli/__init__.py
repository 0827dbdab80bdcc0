"""The `stangen` command. It only calls the public interface."""

import sys
import warnings

import typer

from stangen.cli import comparisons, fits, models, reports, studies
from stangen.cli.console import forgiving_streams, say
from stangen.cli.groups import with_groups
from stangen.cli.guard import guarded
from stangen.errors import EngineError, StangenError, StangenWarning, StartError
from stangen.posterior.version import __version__

app = typer.Typer(
    help="Turn brms-like formulas into readable Stan programs, and fit them.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *models.COMMANDS,
    *fits.COMMANDS,
    *comparisons.COMMANDS,
    *reports.COMMANDS,
    *studies.COMMANDS,
):
    name = command.__name__.removesuffix("_command").replace("_", "-")
    app.command(name)(guarded(with_groups(command)))


@app.callback(invoke_without_command=True)
def _version(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        print(f"stangen {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """A mistake in the input exits with 2, and a failure of the engine with 1."""
    with forgiving_streams(), warnings.catch_warnings():
        warnings.simplefilter("always", StangenWarning)
        warnings.showwarning = lambda message, *_, **__: say(str(message))
        try:
            app(arguments, prog_name="stangen")
        except StangenError as error:
            say(str(error))
            has_engine_failed = isinstance(error, EngineError) and not isinstance(error, StartError)
            sys.exit(1 if has_engine_failed else 2)
