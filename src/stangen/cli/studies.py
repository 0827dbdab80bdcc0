"""The commands that run many fits: recover, recover-models, calibrate, sensitivity and
compare-pooling."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.arguments import given_rows, model_text, named_lists, named_priors, named_values
from stangen.cli.console import say
from stangen.cli.groups import ModelOptions, StudyOptions
from stangen.errors import StangenError

if TYPE_CHECKING:
    from stangen.studies.results import Study

ModelOrFit = Annotated[
    str, typer.Argument(metavar="MODEL", help="The text, a .stangen file, or a saved .nc fit.")
]
Replications = Annotated[int, typer.Option(help="How many tables to simulate from each setting.")]
Simulator = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Simulate from this model instead.")
]


def _show(study: "Study", options: StudyOptions) -> None:
    print(study)
    if options.output:
        say(f"The tables and figures are in {options.output}.")


def recover_command(
    model: ModelOrFit,
    *,
    data: o.Data,
    value: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X,Y", help="True values to try: bias=0,0.5.")
    ] = None,
    size: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N,M", help="Sizes to try: agent=20,50.")
    ] = None,
    design: o.Design = None,
    replications: Replications = 5,
    groups: Annotated[
        str, typer.Option(help="With a fit: new draws each level's effects anew; known keeps them.")
    ] = "new",
    simulator: Simulator = None,
    prob: o.Prob = 0.95,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    how: ModelOptions,
    options: StudyOptions,
) -> None:
    """See how well true values are recovered.

    It simulates and fits a grid of values by design sizes. A saved fit gives the design, and its
    posterior the true values.
    """
    from stangen.studies.designs import largest_table

    sizes = named_lists(size, "--size")
    is_saved = model.endswith(".nc")
    is_optional = is_saved or sizes
    table = None if is_optional and not (data or design) else given_rows(data, design)
    if is_saved and how != ModelOptions():
        raise StangenError(
            "A saved fit has its own model.",
            fix="Leave out --family, --prior, --table, --parameterization and --no-optimize.",
        )
    study = stangen.recover(
        stangen.load(model) if is_saved else how.build(model, largest_table(table, sizes)),
        table if is_saved else None,
        groups=groups,
        values=named_lists(value, "--value"),
        sizes=sizes,
        replications=replications,
        simulator=model_text(simulator) if simulator else None,
        prob=prob,
        fixed=fixed,
        levels=named_lists(levels, "--levels"),
        **options.given,
    )
    _show(study, options)


def recover_models_command(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Each a .stangen file, or NAME=TEXT.")
    ],
    *,
    data: o.Data,
    design: o.Design = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL:NAME=X", help="A true value in one model: biased:bias=0.5."),
    ] = None,
    replications: Replications = 20,
    by: o.LeftOut = None,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    parameterization: o.Parameterization = "auto",
    no_optimize: o.NoOptimize = False,
    options: StudyOptions,
) -> None:
    """See how often each model wins on its own data. It simulates from each, and fits them all."""
    from stangen.tables.reading import read_frame

    table, values = read_frame(given_rows(data, design)), dict[str, dict[str, Any]]()
    for key, number in named_values(value, "--value").items():
        name, _, parameter = key.partition(":")
        values.setdefault(name, {})[parameter] = number
    how = ModelOptions(parameterization=parameterization, no_optimize=no_optimize)
    study = stangen.recover_models(
        {name: how.build(text, table) for name, text in _named(models).items()},
        values=values,
        replications=replications,
        by=by,
        fixed=fixed,
        levels=named_lists(levels, "--levels"),
        **options.given,
    )
    _show(study, options)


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


def calibrate_command(
    model: o.ModelText,
    *,
    data: o.Data,
    design: o.Design = None,
    replications: Replications = 200,
    simulator: Simulator = None,
    alpha: Annotated[float, typer.Option(help="The chance that a correct model fails.")] = 0.05,
    fixed: o.Fixed = None,
    levels: o.Levels = None,
    how: ModelOptions,
    options: StudyOptions,
) -> None:
    """Test a model by simulation-based calibration. A failure exits with 1."""
    study = stangen.calibrate(
        how.build(model, given_rows(data, design)),
        replications=replications,
        simulator=model_text(simulator) if simulator else None,
        alpha=alpha,
        fixed=fixed,
        levels=named_lists(levels, "--levels"),
        **options.given,
    )
    _show(study, options)
    if not study.passed:
        raise typer.Exit(1)


def sensitivity_command(
    model: ModelOrFit,
    *,
    data: o.Data,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRIOR",
            help='Priors to try: "bias ~ normal(0, {0.5, 1, 2})". A name may repeat.',
        ),
    ] = None,
    prob: o.Prob = 0.95,
    how: ModelOptions,
    options: StudyOptions,
) -> None:
    """See how much the estimates owe to the priors. With --vary it refits over a grid of them.
    Otherwise it power-scales the prior and the likelihood."""
    grid: dict[str, list[str]] = {}
    for line in vary or ():
        name, tilde, text = (part.strip() for part in line.partition("~"))
        if not tilde:
            fix = 'Write --vary "bias ~ normal(0, {0.5, 1, 2})".'
            raise StangenError(f"--vary cannot be {line!r}.", fix=fix)
        grid.setdefault(name, []).append(text)
    is_saved = model.endswith(".nc")
    if is_saved and (data or how != ModelOptions()):
        raise StangenError(
            "A saved fit has its own model and data.",
            fix="Leave out --data, --family, --prior, --table, --parameterization and "
            "--no-optimize.",
        )
    subject = stangen.load(model) if is_saved else how.build(model, _required(data))
    _show(stangen.sensitivity(subject, priors=grid, prob=prob, **options.given), options)


def compare_pooling_command(
    model: o.ModelText,
    *,
    data: o.Data,
    group: Annotated[str | None, typer.Option(help="The group, if there are several.")] = None,
    unpooled_prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRIOR", help='A member\'s prior with no pooling: "bias ~ normal(0, 1.5)".'
        ),
    ] = None,
    prob: o.Prob = 0.95,
    how: ModelOptions,
    options: StudyOptions,
) -> None:
    """Fit a model with complete, no and partial pooling."""
    built, priors = how.build(model, _required(data)), named_priors(unpooled_prior)
    study = stangen.compare_pooling(
        built, group=group, unpooled_priors=priors, prob=prob, **options.given
    )
    _show(study, options)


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
