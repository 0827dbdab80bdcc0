"""The options that say what to set, hold and average over. Tables and figures share them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stangen.cli import options as o

if TYPE_CHECKING:
    import pandas as pd

Between = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME[=A,B]", help="A column to set, and maybe its levels. Repeatable."),
]
At = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=X[,Y]", help="A column or state to hold, at each value in turn."),
]
Compare = Annotated[str | None, typer.Option(help="difference (the default), ratio or odds_ratio.")]
By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Average within each of its levels.")
]


@dataclass(frozen=True)
class QuestionOptions:
    between: Between = None
    at: At = None
    over: Annotated[
        str | None, typer.Option(help="rows (the default), or cells to count each once.")
    ] = None
    groups: Annotated[
        str | None, typer.Option(help="Group effects: known (the default), new or none.")
    ] = None

    def read(self, table: "pd.DataFrame") -> dict[str, Any]:
        """Those that were given, as the functions take them."""
        labels = o.text_columns(table)
        names: list[str] = []
        levels: dict[str, list[Any]] = {}
        for name in self.between or ():
            if "=" in name and name not in table:
                listed = o.lists([name], "--between", labels)
                names += listed
                levels |= listed
            else:
                names.append(name)
        found = {"between": names, "levels": levels, "at": o.singles(self.at, "--at", labels)}
        return {n: x for n, x in (found | {"over": self.over, "groups": self.groups}).items() if x}
