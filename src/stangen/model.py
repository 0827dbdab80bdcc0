"""A model: its text, resolved against its data."""

import html
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stangen.analysis.options import require_count
from stangen.binding.checks.densities import rounded_tails
from stangen.compiler import Compiled, compile_model
from stangen.errors import StangenError, listing, warn
from stangen.frontend.resolve.source import Source
from stangen.ir.arrays import Array
from stangen.ir.replay import Replay
from stangen.ir.spec import Spec
from stangen.ir.table import Table
from stangen.ir.variables import Prior
from stangen.numeric.given import read_values, require_values
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.records import Options, Strategy
from stangen.present.describing import describe, model_notes, prior_table
from stangen.present.latex import to_latex
from stangen.stan.render import Rendered
from stangen.tables.sources import data_files

if TYPE_CHECKING:
    import pandas as pd

    from stangen.fitted import Fit


class Model:
    """A model, ready to print, simulate or fit.

    Parameters
    ----------
    text
        The formulas, priors and other statements, one to a line or separated by semicolons.
    data
        A DataFrame, a dict of columns, or what `stangen.read` takes. Without it, the model can
        only be printed and compiled.
    family
        The family of an outcome whose formula names none, or a dict of them by outcome.
    priors
        Priors by parameter name, in place of the text's: {"b_x": "normal(0, 1)"}.
    tables
        The labelled matrices that `gr(g, cov=A)` names, as DataFrames or files: {"A": frame}.
    parameterization
        Of group effects: "auto", "centered" or "noncentered". The posterior is the same.
    optimize
        If False, the program is the textbook one: no pilot, no merged rows, and plain loops.

    Examples
    --------
    >>> model = stangen.Model("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv")
    >>> print(model)
    >>> fit = model.fit(seed=1)
    """

    compiled: Compiled
    """The compiler's own stages. They are not part of the stable interface."""
    data_files: list[Path]
    """The files that the data was read from, which no output of a fit may replace."""

    def __init__(
        self,
        text: str,
        data: object = None,
        *,
        family: str | Mapping[str, str] | None = None,
        priors: Mapping[str, str] | None = None,
        tables: Mapping[str, object] | None = None,
        parameterization: str = "auto",
        optimize: bool = True,
    ) -> None:
        source = Source(text, family, {} if priors is None else priors)
        if tables is not None:
            from stangen.tables.covariances import read_covariances

            source = replace(source, tables=read_covariances(tables))
        strategy = Strategy(parameterization, optimize)
        self.compiled, self._frame = _compile(source, data, strategy, Replay())
        inputs = [data, *(tables or {}).values()]
        self.data_files = [path for given in inputs for path in data_files(given)]
        for note in self.compiled.data_notes:
            warn(note)

    def __reduce__(self) -> tuple[Any, ...]:
        compiled = self.compiled
        arguments = (compiled.source, self._frame, compiled.planner.strategy, compiled.settled)
        return rebuilt_model, arguments, {"data_files": self.data_files}

    def with_data(self, data: object, *, keep_priors: bool = False) -> "Model":
        """The same model on other data, whose units then scale the default priors.

        Parameters
        ----------
        data
            The new table, in any form that `Model` takes.
        keep_priors
            The default priors stay as the present data has scaled them. They stay anyway on a
            table that has no outcomes yet, such as a design to simulate on.

        Returns
        -------
        Model
            A new model. This one is not changed.

        Examples
        --------
        >>> model.with_data(model.simulate(seed=2), keep_priors=True).fit()
        """
        source, strategy = self.compiled.source, self.compiled.planner.strategy
        replay = Replay(default_priors=self.default_priors if keep_priors else None)
        model = model_of(*_compile(source, data, strategy, replay, self.compiled), data_files(data))
        if model.compiled.replay.default_priors is None:
            for note in model.compiled.data_notes:
                warn(note)
        return model

    @property
    def default_priors(self) -> dict[str, Prior]:
        """The default priors whose numbers are known, by result name."""
        return self.compiled.default_priors

    @property
    def text(self) -> str:
        """The model as it was written."""
        return self.compiled.source.text

    @property
    def parameterization(self) -> str:
        """How group effects were asked to be sampled: auto, centered or noncentered."""
        return self.compiled.planner.parameterization

    @property
    def data(self) -> "pd.DataFrame":
        """The table, as it was read."""
        self.compiled.with_table()
        return self._frame

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, left unused or dropped."""
        return model_notes(self.compiled)

    @property
    def stan_code(self) -> str:
        """The program that `fit` runs."""
        return planned_program(self).code

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data that `fit` gives it."""
        return self.program()[1]

    def program(
        self, *, generate: str | Iterable[str] = (), threads: int = 1
    ) -> tuple[str, dict[str, Any]]:
        """The Stan program and its data, to run elsewhere.

        Parameters
        ----------
        generate
            Generated quantities to add: "log_lik", "y_rep", or a list of both.
        threads
            Above 1, the likelihood is split by reduce_sum.

        Returns
        -------
        tuple of str and dict

        Examples
        --------
        >>> code, data = model.program(generate="log_lik")
        """
        self.compiled.with_table()
        program = planned_program(self, generate, threads)
        return program.code, program.data

    @property
    def priors(self) -> "pd.DataFrame":
        """Each parameter's name, its prior, and its source: written, default or missing."""
        return prior_table(self.compiled)

    def latex(self) -> str:
        """The equations and priors, for a paper.

        Returns
        -------
        str
            A LaTeX `aligned` environment.

        Examples
        --------
        >>> print(model.latex())
        """
        return to_latex(self.compiled)

    def __repr__(self) -> str:
        with _shown_planning(self.compiled):
            return describe(self.compiled)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def log_likelihood(self, values: Mapping[str, Any]) -> Array:
        """The data's log-likelihood at given values of the parameters.

        Parameters
        ----------
        values
            A value for every parameter, by its name in the summary.

        Returns
        -------
        numpy.ndarray
            One number for each row of the data, in its order; 0 where nothing is scored.

        Examples
        --------
        >>> model.log_likelihood({"bias": 0, "logit_alpha": -1}).sum()
        """
        compiled, bound = self.compiled, self.compiled.observed()
        given = read_values(compiled.layout, compiled.parameters, values)
        require_values(compiled.layout, given)
        if fault := next(rounded_tails(bound, given), None):
            raise fault
        return log_likelihood(TableScope(compiled.layout, bound.rows, given))[0]  # type: ignore[no-any-return]

    def with_levels(self, levels: Mapping[str, Sequence[Any]] | None) -> "Model":
        """The model with the levels of outcomes that are still to be simulated.

        Parameters
        ----------
        levels
            The levels of each categorical or ordinal outcome that is not yet in the data.

        Returns
        -------
        Model
            With those outcomes as empty columns. If no levels are given, this model itself.

        Examples
        --------
        >>> print(model.with_levels({"rating": [1, 2, 3]}))
        """
        if not levels:
            return self
        from stangen.tables.value_labels import list_levels

        outcomes = self.compiled.spec.column_owners
        frame = self.data.copy()
        for name, listed in levels.items():
            if (
                name not in outcomes
                or isinstance(listed, str | int)
                or len({*listed}) < max(2, len(listed))
            ):
                raise StangenError(
                    f"levels= cannot give {listed!r} for '{name}'.",
                    fix=f"List two or more different levels for {listing(outcomes, last='or')}.",
                )
            list_levels(frame, name, [None] * len(frame), list(listed))
        model = self.with_data(frame, keep_priors=True)
        model.data_files = self.data_files
        return model

    def simulate(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        fixed: str | Iterable[str] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        seed: int | None = 1,
    ) -> "pd.DataFrame":
        """Simulates new outcomes on the rows of the data. They feed the states.

        Parameters
        ----------
        values
            True values by parameter name. The others are drawn from their priors.
        fixed
            Columns to keep as recorded.
        levels
            The levels of each categorical or ordinal outcome that is not yet in the data.
        seed
            Makes the simulation repeatable.

        Returns
        -------
        pandas.DataFrame
            The data with the new outcomes, and every true value in `.attrs["truth"]`.

        Examples
        --------
        >>> stangen.Model(text, stangen.design(agent=100, trial=120)).simulate({"bias": 0.5})
        """
        from stangen.analysis.simulation.tables import simulate_table

        model = self.with_levels(levels)
        return simulate_table(model.compiled, model.data, values, seed, fixed)

    def fit(
        self,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        seed: int = 1,
        target_accept: float | None = None,
        max_depth: int = 10,
        engine: str = "stanli",
        cores: int | None = None,
        threads: int = 1,
        output: str | os.PathLike[str] | None = None,
        keep: str | Iterable[str] | None = None,
        progress: bool = True,
        priors_as_data: bool = False,
    ) -> "Fit":
        """Samples the posterior.

        Parameters
        ----------
        chains, draws
            How many chains, and how many draws each keeps.
        warmup
            Iterations before those: by default 1000, or 400 where the pilot has found the
            posterior's shape.
        seed
            Reproduces the fit on the same engine, versions and kind of machine.
        target_accept, max_depth
            Stan's adapt_delta and max_treedepth. Raise the first against divergences. By default
            it is 0.8, or more where the model's printout says so.
        engine
            "stanli", which needs nothing installed, or "cmdstan".
        cores
            How many chains run at once. By default, as many as the machine has cores.
        threads
            Splits each chain's likelihood among this many threads.
        output
            Saves the fit in this file, as `Fit.save` does. Until then each finished chain is kept
            beside it, and after an interruption the same call samples only the others.
        keep
            Columns to save in `output`, besides those that the model uses.
        progress
            Shows what a slow fit is doing and the time left: as a bar in a terminal or a
            notebook, and as a few lines in a log.
        priors_as_data
            Lets fits that differ only in their priors' numbers share one CmdStan build.

        Returns
        -------
        Fit
            Problems of sampling are raised as warnings, and kept in its `diagnostics`.

        Examples
        --------
        >>> fit = model.fit(draws=2000, target_accept=0.95, output="fit.nc")
        """
        from stangen.engines import Settings
        from stangen.fitting import fit_model

        options = Options(threads, (), priors_as_data)
        asked = {"warmup": warmup, "target_accept": target_accept}
        given: dict[str, Any] = {name: x for name, x in asked.items() if x is not None}
        settings = Settings(
            chains, draws, seed=seed, max_depth=max_depth, cores=cores, threads=threads, **given
        )
        unset = asked.keys() - given
        return fit_model(self, settings, unset, engine, options, output, keep, progress=progress)


def rebuilt_model(source: Source, data: object, strategy: Strategy, replay: Replay) -> Model:
    """A model that takes over what an earlier one decided."""
    return model_of(*_compile(source, data, strategy, replay), data_files(data))


def model_of(compiled: Compiled, frame: "pd.DataFrame | None", files: list[Path]) -> Model:
    """A model that is compiled already."""
    model = Model.__new__(Model)
    model.compiled, model._frame, model.data_files = compiled, frame, files
    return model


def planned_program(model: Model, generate: str | Iterable[str] = (), threads: int = 1) -> Rendered:
    """As `Model.program`, but the model need not have data."""
    names = generate.split(",") if isinstance(generate, str) else generate
    wanted = tuple(name.strip() for name in names if name.strip())
    options = Options(require_count(threads, "threads"), wanted)
    with _shown_planning(model.compiled):
        return model.compiled.program(options)


def _shown_planning(compiled: Compiled) -> AbstractContextManager[object]:
    if compiled.bound is None:
        return nullcontext()
    from stangen.engines.stages import shown_planning

    return shown_planning()


def _compile(
    source: Source,
    data: object,
    strategy: Strategy,
    replay: Replay,
    earlier: Compiled | None = None,
) -> tuple[Compiled, "pd.DataFrame | None"]:
    """The compiled model, and its table as it was read."""
    if data is None:
        return compile_model(source, None, strategy, replay), None
    from stangen.frontend.resolve.uses import read_by_use
    from stangen.tables.containers import as_frame
    from stangen.tables.frames import as_read, to_table
    from stangen.tables.reading import read_frame
    from stangen.tables.retyping import replayed

    if (types := replay.column_types) is not None:
        frame = as_frame(data).copy()
        return compile_model(source, replayed(to_table(frame), types), strategy, replay), frame
    frame = read_frame(data).copy()
    table = read_by_use(source, to_table(frame))
    if earlier and _lacks_outcomes(earlier.spec, table):
        # Without outcomes there are no units to scale the default priors by.
        replay = Replay(default_priors=earlier.default_priors)
    compiled = compile_model(source, table, strategy, replay)
    return compiled, as_read(frame, table, compiled.column_types)


def _lacks_outcomes(spec: Spec, table: Table) -> bool:
    recorded = {name for name, x in table.columns.items() if not np.isnan(x.values).all()}
    return not spec.outcome_columns.intersection(spec.columns(spec.likelihood)) <= recorded
