"""The commands that take a model: compile, explain, fit and simulate."""

import json
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from stangen.cli import options as o
from stangen.cli.arguments import given_rows, named_lists, named_values
from stangen.cli.console import emit, emit_table, say
from stangen.cli.groups import ModelOptions, SamplerOptions
from stangen.errors import ChainsWarning, SaveError, StangenError, StangenWarning, listing
from stangen.files import outputs


def compile_command(
    model: o.ModelText,
    data: o.Data,
    how: ModelOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write the program to this .stan file."),
        outputs.PROGRAM,
    ] = None,
    data_out: Annotated[
        Path | None, typer.Option(help="Write the Stan data here, as JSON."), outputs.JSON
    ] = None,
    generate: Annotated[str, typer.Option(help="Generated quantities: log_lik,y_rep.")] = "",
    threads: o.Threads = 1,
) -> None:
    """Print the Stan program of a model."""
    from stangen.model import planned_program

    if data_out and not data:
        raise StangenError("--data-out needs data to write.", fix="Add --data FILE.")
    built = how.build(model, data)
    program = planned_program(built, generate, threads)
    if missing := [name for name, p in built.compiled.parameters.items() if p.prior is None]:
        say(f"No prior for {listing(missing)}: there is no natural scale for a default. Write one.")
    emit(program.code, output)
    if data_out:
        from stangen.engines import stan_json

        emit(stan_json(program.data), data_out)


def explain_command(
    model: o.ModelText,
    data: o.Data,
    how: ModelOptions,
    latex: Annotated[bool, typer.Option("--latex", help="Print the equations as LaTeX.")] = False,
) -> None:
    """Print a model's equations, names and priors, as read."""
    built = how.build(model, data, quiet=not latex)
    if latex:
        emit(built.latex(), None)
    else:
        print(built)


def fit_command(
    model: o.ModelText,
    *,
    data: o.Data,
    how: ModelOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Save the fit in this .nc file. Until then finished chains are kept beside it: "
            "run again to resume.",
        ),
        outputs.FIT,
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help='A column to save, though unused. "*" is all of them.'),
    ] = None,
    sampler: SamplerOptions,
    cores: Annotated[
        int | None, typer.Option(help="How many chains run at once. Default: one for each core.")
    ] = None,
    threads: o.Threads = 1,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Show no progress. Notes and warnings stay.")
    ] = False,
) -> None:
    """Fit a model, and print its summary. With -o, save the fit."""
    if data is None:
        raise StangenError("A fit needs data.", fix="Add --data FILE.")
    if keep and not output:
        raise StangenError("--keep names columns to save with the fit.", fix="Add -o FIT.nc.")
    # The summary repeats notes and problems, so they are said twice only if it goes elsewhere.
    is_seen = sys.stdout.isatty()
    built = how.build(model, data, quiet=is_seen)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if is_seen else "always", StangenWarning)
        warnings.simplefilter("always", ChainsWarning)
        try:
            fit = built.fit(
                **sampler.given, cores=cores, threads=threads,
                output=output, keep=keep or None, progress=not quiet,
            )  # fmt: skip
        except SaveError as error:
            # If the disk is full, the summary may be all that is left of the fit.
            print(error.fit)
            raise
    print(fit)


def simulate_command(
    model: o.ModelText,
    data: o.Data = None,
    design: o.Design = None,
    value: o.Values = None,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    family: o.Family = None,
    prior: o.Priors = None,
    table: o.Tables = None,
    seed: o.Seed = 1,
    output: o.TableOutput = None,
    truth: Annotated[
        Path | None, typer.Option(help="Write every true value here, as JSON."), outputs.JSON
    ] = None,
) -> None:
    """Simulate outcomes, and print the table as CSV. Values not given come from their priors."""
    built = ModelOptions(family, prior, table).build(model, given_rows(data, design))
    drawn = built.simulate(
        named_values(value, "--value"),
        seed=seed,
        fixed=fixed,
        levels=named_lists(levels, "--levels"),
    )
    emit_table(drawn, output, is_data=True)
    if truth:
        emit(json.dumps(drawn.attrs["truth"], indent=1), truth)
    numbers = {name: x for name, x in drawn.attrs["truth"].items() if isinstance(x, float)}
    say(f"True values: {', '.join(f'{name} = {x:.4g}' for name, x in numbers.items())}")


COMMANDS = (compile_command, explain_command, fit_command, simulate_command)
