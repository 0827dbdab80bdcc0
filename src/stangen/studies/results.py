"""What the results of all studies share: their tables, printout and files."""

import io
import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from stangen.analysis.options import as_list
from stangen.batches.folders import ResultFiles
from stangen.errors import counted, require_known
from stangen.files.csv_text import csv_text
from stangen.posterior.identity import table_digest
from stangen.present.printouts import Printout

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printout):
    """A study's result. `print` shows its summary, and how many of its fits had problems."""

    table: pd.DataFrame
    """Everything that was measured, in long form."""
    fits: pd.DataFrame
    """Each fit's status (ok, unconverged or failed), diagnostics, message, and any conflict
    between a prior and the data."""

    name: ClassVar[str]
    """Of the kind of study, and of the figure that `save` writes."""

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def plot(self) -> "Figure": ...

    @abstractmethod
    def _heading(self) -> str: ...

    @abstractmethod
    def _remarks(self) -> list[str]: ...

    def _rows_of(self, parameters: str | Sequence[str] | None) -> pd.DataFrame:
        """The table's rows for some parameters, or for all."""
        known = list(self.table["parameter"].dropna().unique())
        names = as_list(parameters) or known
        require_known(names, known, "The study has no parameter", "parameters")
        return self.table[self.table["parameter"].isin(names)]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"table": self.table, "summary": self.summary().reset_index(), "fits": self.fits}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the tables as CSV, and the figure as PNG and PDF.

        Parameters
        ----------
        folder
            It is made if need be. If one of the names is taken by a file that this study did not
            write, or that was edited since, nothing is written.

        Examples
        --------
        >>> study.save("recovery")
        """
        tables = {f"{name}.csv": table for name, table in self._tables().items()}
        figures = {f"{self.name}.{suffix}": suffix for suffix in ("png", "pdf")}
        files = ResultFiles(folder)
        files.claim(table_digest(self.table), [*tables, *figures])
        for name, table in tables.items():
            files.write(name, csv_text(table).encode())
        figure = self.plot()
        for name, suffix in figures.items():
            image = io.BytesIO()
            figure.savefig(image, format=suffix, dpi=200)
            files.write(name, image.getvalue())

    def _fit_problems(self) -> list[str]:
        """How many fits had each kind of problem, and what the first of them said."""
        unconverged, failed = (
            self.fits[self.fits["status"] == status] for status in ("unconverged", "failed")
        )
        lines = [
            f"{counted(len(self.fits), 'fit')}: {len(self.fits) - len(unconverged) - len(failed)} "
            f"ok, {len(unconverged)} unconverged, {len(failed)} failed."
        ]
        if len(unconverged):
            first = unconverged["message"].iloc[0]
            lines.append(f"Unconverged fits are part of the results. The first said: {first}")
        noted = self.fits[(self.fits["status"] == "ok") & (self.fits["message"] != "")]
        if len(noted):
            lines.append(
                f"{len(noted):,} of the ok fits had few effective draws, a few divergences or "
                "another mild problem: .fits has each message."
            )
        conflicts = [text for text in self.fits["conflict"].dropna() if text]
        if conflicts:
            lines.append(
                f"In {counted(len(conflicts), 'fit')} a prior conflicts with the data. The first "
                f"said: {conflicts[0]}"
            )
        if len(failed):
            first = failed["message"].iloc[0]
            lines.append(f"Failed fits have no estimates. The first said: {first}")
        return lines

    def _printed(self) -> tuple[str, pd.DataFrame, list[str]]:
        return self._heading(), self.summary(), [*self._remarks(), *self._fit_problems()]
