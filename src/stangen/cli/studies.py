"""The commands that run many fits: recover, recover-models, calibrate, sensitivity and
compare-pooling."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stangen.cli import options as o
from stangen.cli.guard import STUDY_FOLDER
from stangen.errors import StangenError

if TYPE_CHECKING:
    from stangen.studies.results import Study

Replications = Annotated[int, typer.Option(help="How many tables to simulate from each setting.")]
Simulator = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Simulate from this model instead.")
]
Prob = Annotated[float, typer.Option(help="The probability in each interval.")]


def _shared(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            help="Write tables, figures and finished fits here. Run again to resume.",
        ),
        STUDY_FOLDER,
    ] = None,
    seed: o.Seed = 1,
    chains: o.Chains = 4,
    draws: o.Draws = 1000,
    warmup: o.Warmup = None,
    target_accept: o.TargetAccept = 0.8,
    max_depth: o.MaxDepth = 10,
    engine: o.Engine = "stanli",
    cores: Annotated[int | None, typer.Option(help="How many cores to use. Default: all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask scheduler.")
    ] = None,
) -> None:
    """Its signature lists the options that every study takes."""


def _study_command(run: Callable[..., "Study"]) -> Callable[..., None]:
    """Adds the shared options, which `run` gets as `**options`, and prints the result."""
    shared = inspect.signature(_shared).parameters
    own = [p for p in inspect.signature(run).parameters.values() if p.name != "options"]

    @functools.wraps(run)
    def command(**given: Any) -> None:
        chosen = {n: x for n, x in given.items() if n not in shared or x != shared[n].default}
        study = run(**chosen)
        print(study)
        if given["output"]:
            o.say(f"The tables and figures are in {given['output']}.")
        if not getattr(study, "passed", True):
            raise typer.Exit(1)

    command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in [*own, *shared.values()]}
    return command


@_study_command
def recover_command(
    model: o.ModelText,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X,Y", help="True values to try: bias=0,0.5.")
    ] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N,M", help="Sizes to try: agent=20,50.")
    ] = None,
    data: o.Data = None,
    design: o.Design = None,
    replications: Replications = 5,
    simulator: Simulator = None,
    prob: Prob = 0.95,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    family: o.Family = None,
    prior: o.Priors = None,
    parameterization: o.Parameterization = "auto",
    **options: Any,
) -> "Study":
    """Simulate and fit a grid of true values by design sizes, and see what is recovered."""
    from stangen.studies.inputs import largest_table
    from stangen.studies.recovery import recover

    sizes = o.lists(size, "--size")
    table = None if sizes and not (data or design) else o.table_option(data, design)
    return recover(
        o.build_model(model, largest_table(table, sizes), family, prior, parameterization),
        values=o.lists(value, "--value"),
        sizes=sizes,
        replications=replications,
        simulator=o.model_text(simulator) if simulator else None,
        prob=prob,
        fixed=fixed,
        levels=o.lists(levels, "--levels"),
        **options,
    )


@_study_command
def recover_models_command(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Each a .stangen file, or NAME=TEXT.")
    ],
    data: o.Data = None,
    design: o.Design = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL:NAME=X", help="A true value in one model: biased:bias=0.5."),
    ] = None,
    replications: Replications = 20,
    by: Annotated[str | None, typer.Option(help="Leave out whole levels of this column.")] = None,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    parameterization: o.Parameterization = "auto",
    **options: Any,
) -> "Study":
    """Simulate from each model, fit them all, and print how often each one wins."""
    from stangen.studies.model_recovery import recover_models
    from stangen.tables.reading import read_frame

    table, values = read_frame(o.table_option(data, design)), dict[str, dict[str, Any]]()
    for key, number in o.singles(value, "--value").items():
        name, _, parameter = key.partition(":")
        values.setdefault(name, {})[parameter] = number
    built = {
        name: o.build_model(text, table, None, None, parameterization)
        for name, text in _named(models).items()
    }
    return recover_models(
        built,
        values=values,
        replications=replications,
        by=by,
        fixed=fixed,
        levels=o.lists(levels, "--levels"),
        **options,
    )


def _named(arguments: list[str]) -> dict[str, str]:
    found = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if not (equals and name.replace("-", "_").isidentifier()):
            name, text = Path(argument).stem, argument
        if name in found or (text == argument and "~" in text and not text.endswith(".stangen")):
            raise StangenError(
                f"The model {argument[:80]!r} needs a name of its own.",
                fix='Put one in front: "biased=choice ~ bias"',
            )
        found[name] = text
    return found


@_study_command
def calibrate_command(
    model: o.ModelText,
    data: o.Data = None,
    design: o.Design = None,
    replications: Replications = 200,
    simulator: Simulator = None,
    alpha: Annotated[float, typer.Option(help="The chance that a correct model fails.")] = 0.05,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    family: o.Family = None,
    prior: o.Priors = None,
    parameterization: o.Parameterization = "auto",
    **options: Any,
) -> "Study":
    """Test the model and the sampler by simulation-based calibration. A failure exits with 1."""
    from stangen.studies.calibration import calibrate

    return calibrate(
        o.build_model(model, o.table_option(data, design), family, prior, parameterization),
        replications=replications,
        simulator=o.model_text(simulator) if simulator else None,
        alpha=alpha,
        fixed=fixed,
        levels=o.lists(levels, "--levels"),
        **options,
    )


@_study_command
def sensitivity_command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="The text, a .stangen file, or a saved .nc fit.")
    ],
    data: o.Data = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRIOR",
            help='Priors to try: "bias ~ normal(0, {0.5, 1, 2})". A name may repeat.',
        ),
    ] = None,
    prob: Prob = 0.95,
    family: o.Family = None,
    prior: o.Priors = None,
    parameterization: o.Parameterization = "auto",
    **options: Any,
) -> "Study":
    """Refit over a grid of priors. Without --vary, power-scale the prior and the likelihood."""
    from stangen.model import load
    from stangen.studies.sensitivity import sensitivity

    grid: dict[str, list[str]] = {}
    for line in vary or ():
        name, tilde, text = (part.strip() for part in line.partition("~"))
        if not tilde:
            fix = 'Write --vary "bias ~ normal(0, {0.5, 1, 2})".'
            raise StangenError(f"--vary cannot be {line!r}.", fix=fix)
        grid.setdefault(name, []).append(text)
    if not model.endswith(".nc"):
        built = o.build_model(model, _required(data), family, prior, parameterization)
        return sensitivity(built, priors=grid, prob=prob, **options)
    if data or family or prior or parameterization != "auto":
        raise StangenError(
            "A saved fit has its own model and data.",
            fix="Leave out --data, --family, --prior and --parameterization.",
        )
    return sensitivity(load(model), priors=grid, prob=prob, **options)


@_study_command
def compare_pooling_command(
    model: o.ModelText,
    data: o.Data = None,
    group: Annotated[str | None, typer.Option(help="The group, if there are several.")] = None,
    unpooled_prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRIOR", help='A member\'s prior with no pooling: "bias ~ normal(0, 1.5)".'
        ),
    ] = None,
    prob: Prob = 0.95,
    family: o.Family = None,
    prior: o.Priors = None,
    parameterization: o.Parameterization = "auto",
    **options: Any,
) -> "Study":
    """Fit a model with complete, no and partial pooling."""
    from stangen.studies.pooling import compare_pooling

    built = o.build_model(model, _required(data), family, prior, parameterization)
    priors = o.prior_options(unpooled_prior)
    return compare_pooling(built, group=group, unpooled_priors=priors, prob=prob, **options)


def _required(data: o.Data) -> object:
    if data is None:
        raise StangenError("This study needs data.", fix="Add --data FILE.")
    return data


COMMANDS = (
    recover_command,
    recover_models_command,
    calibrate_command,
    sensitivity_command,
    compare_pooling_command,
)
