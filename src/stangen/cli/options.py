"""The arguments and options that several commands share, each with its help."""

from pathlib import Path
from typing import Annotated

import typer

from stangen.files import outputs
from stangen.tables.sources import Unread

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
Outcome = Annotated[str | None, typer.Option(metavar="NAME", help="One of several outcomes.")]
Free = Annotated[
    bool,
    typer.Option("--free", help="Outcomes that feed states or predict others follow the model."),
]
At = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=X[,Y]", help="A column or state to hold, at each value in turn."),
]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Average within each of its levels.")
]
LeftOut = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Leave out whole levels of this column.")
]
Groups = Annotated[
    str | None, typer.Option(help="Group effects: known, new or none. Default: known.")
]
Compare = Annotated[
    str | None, typer.Option(help="difference, ratio or odds_ratio. Default: difference.")
]
EachDraw = Annotated[bool, typer.Option("--each-draw", help="Print the draws, as CSV.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, with every digit. -o writes CSV too.")]
