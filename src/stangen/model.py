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
from stangen.errors import SaveError, StangenError, listing, warn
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
from stangen.present.describing import describe
from stangen.present.latex import to_latex
from stangen.present.printouts import model_notes, prior_table
from stangen.stan.render import Rendered
from stangen.tables.sources import data_files

if TYPE_CHECKING:
    import pandas as pd

    from stangen.fitted import Fit
    from stangen.present.checks import Check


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
        self._build(source, data, Strategy(parameterization, optimize), Replay())
        self.data_files += [path for given in (tables or {}).values() for path in data_files(given)]
        for note in self.compiled.dropped:
            warn(note)

    def _build(
        self,
        source: Source,
        data: object,
        strategy: Strategy,
        replay: Replay,
        earlier: "Model | None" = None,
    ) -> None:
        """A table without outcomes has no units, so it takes the `earlier` default priors."""
        self._frame, table, types = None, None, replay.column_types
        self.data_files = data_files(data)
        if data is not None:
            from stangen.frontend.resolve.uses import read_by_use
            from stangen.tables.containers import as_frame
            from stangen.tables.frames import as_read, to_table
            from stangen.tables.reading import read_frame
            from stangen.tables.retyping import replayed

            self._frame = (read_frame(data) if types is None else as_frame(data)).copy()
            table = to_table(self._frame)
            table = read_by_use(source, table) if types is None else replayed(table, types)
            if earlier and _lacks_outcomes(earlier.compiled.spec, table):
                replay = Replay(default_priors=earlier.default_priors)
        self.compiled = compile_model(source, table, strategy, replay)
        if table and types is None:
            self._frame = as_read(self._frame, table, self.compiled.column_types)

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
        model = Model.__new__(Model)
        model._build(source, data, strategy, replay, self)
        if model.compiled.replay.default_priors is None:
            for note in model.compiled.dropped:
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
        return planned_program(self.compiled, Options()).code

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
        program = planned_program(self.compiled, program_options(generate, threads))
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

    def __str__(self) -> str:
        with _planning(self.compiled):
            return describe(self.compiled)

    __repr__ = __str__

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

        outcomes = [column for outcome in self.compiled.spec.outcomes for column in outcome.columns]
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
        seed: int | None = 1,
        fixed: str | Iterable[str] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
    ) -> "pd.DataFrame":
        """Simulates new outcomes on the rows of the data. They feed the states.

        Parameters
        ----------
        values
            True values by parameter name. The others are drawn from their priors.
        seed
            Makes the simulation repeatable.
        fixed
            Columns to keep as recorded.
        levels
            The levels of each categorical or ordinal outcome that is not yet in the data.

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
        from stangen.engines import Settings, engine_named
        from stangen.engines.stages import shown_stages
        from stangen.fitted import Fit
        from stangen.posterior.resuming import kept_chains
        from stangen.posterior.sampling import sample, with_defaults

        options = Options(threads, (), priors_as_data)
        asked = {"warmup": warmup, "target_accept": target_accept}
        given: dict[str, Any] = {name: x for name, x in asked.items() if x is not None}
        settings = Settings(
            chains, draws, seed=seed, max_depth=max_depth, cores=cores, threads=threads, **given
        )
        engine_named(engine)
        columns = _columns_to_save(self, output, keep)
        with shown_stages("Planning", enabled=progress) as stages:
            with kept_chains(output, self, engine, stages) as kept:
                settings = with_defaults(self.compiled, options, settings, asked.keys() - given)
                if threads > 1 and not self.compiled.program(options).is_threaded:
                    warn(
                        "threads= has no effect here: merged rows, weights, censoring, truncation "
                        "and mixtures are not split."
                    )
                keeper_of = kept.keeper if kept else None
                fit = Fit(
                    self, *sample(self.compiled, settings, engine, options, stages, keeper_of)
                )
                if output is not None:
                    stages.begin("Saving")
                    _save_new(fit, output, columns)
            stages.begin("Checking the draws")
            problems = fit.diagnostics.problems
        for problem in problems:
            warn(problem)
        return fit


def _columns_to_save(model: Model, output: Any, keep: Any) -> set[str] | None:
    """Refuses now what saving would refuse, so that a misspelling does not cost the fit."""
    from stangen.files import outputs
    from stangen.posterior.kept_columns import kept_names

    if output is not None:
        outputs.check_output(output, outputs.FIT, model.data_files)
    elif keep is not None:
        raise StangenError("keep= names columns to save with the fit.", fix='Add output="fit.nc".')
    return None if keep is None else kept_names(model.data, keep)


def _save_new(fit: "Fit", output: str | os.PathLike[str], keep: set[str] | None) -> None:
    try:
        fit.save(output, keep=keep)
    except StangenError as error:
        unsaved = SaveError(error.cause, error.span, error.fix)
        unsaved.fit = fit
        unsaved.add_note("The fit itself is this error's .fit, which can be saved elsewhere.")
        raise unsaved from None


def _planning(compiled: Compiled) -> AbstractContextManager[object]:
    if compiled.bound is None:
        return nullcontext()
    from stangen.engines.stages import shown_planning

    return shown_planning()


def planned_program(compiled: Compiled, options: Options) -> Rendered:
    """Says that it is planning, if that proves slow."""
    with _planning(compiled):
        return compiled.program(options)


def program_options(generate: str | Iterable[str], threads: int) -> Options:
    names = generate.split(",") if isinstance(generate, str) else generate
    wanted = tuple(name.strip() for name in names if name.strip())
    return Options(require_count(threads, "threads"), wanted)


def _lacks_outcomes(spec: Spec, table: Table) -> bool:
    outcomes = {name for outcome in spec.outcomes for name in outcome.columns}
    recorded = {name for name, x in table.columns.items() if not np.isnan(x.values).all()}
    return not outcomes.intersection(spec.columns(spec.likelihood)) <= recorded


def compile(
    text: str,
    data: object = None,
    *,
    family: str | Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    tables: Mapping[str, object] | None = None,
    parameterization: str = "auto",
    optimize: bool = True,
    generate: str | Iterable[str] = (),
    threads: int = 1,
) -> str:
    """The Stan program of a model.

    Parameters
    ----------
    text
        The formulas, priors and other statements, one to a line or separated by semicolons.
    data
        A DataFrame, a dict of columns, or what `stangen.read` takes. Without it, the program's
        header says what was assumed.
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
    generate
        Generated quantities to add: "log_lik", "y_rep", or a list of both.
    threads
        Above 1, the likelihood is split by reduce_sum.

    Returns
    -------
    str

    Examples
    --------
    >>> print(stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)"))
    """
    model = Model(
        text,
        data,
        family=family,
        priors=priors,
        tables=tables,
        parameterization=parameterization,
        optimize=optimize,
    )
    return planned_program(model.compiled, program_options(generate, threads)).code


def fit(
    text: str,
    data: object,
    *,
    family: str | Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    tables: Mapping[str, object] | None = None,
    parameterization: str = "auto",
    optimize: bool = True,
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
    """Builds a model and samples its posterior: `Model(text, data).fit()` in one call.

    Parameters
    ----------
    text
        The formulas, priors and other statements, one to a line or separated by semicolons.
    data
        A DataFrame, a dict of columns, or what `stangen.read` takes.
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
    >>> print(stangen.fit("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv", seed=1))
    """
    model = Model(
        text,
        data,
        family=family,
        priors=priors,
        tables=tables,
        parameterization=parameterization,
        optimize=optimize,
    )
    return model.fit(
        chains=chains,
        draws=draws,
        warmup=warmup,
        seed=seed,
        target_accept=target_accept,
        max_depth=max_depth,
        engine=engine,
        cores=cores,
        threads=threads,
        output=output,
        keep=keep,
        progress=progress,
        priors_as_data=priors_as_data,
    )


def load(path: str | os.PathLike[str]) -> "Fit":
    """Opens a saved fit. Nothing is sampled, and nothing in the file is run.

    Parameters
    ----------
    path
        A file that `Fit.save` wrote, in this release or an earlier one.

    Returns
    -------
    Fit

    Examples
    --------
    >>> stangen.load("fit.nc").predict(new_data)
    """
    from stangen.fitted import Fit
    from stangen.posterior.saving import read_saved

    saved, run, versions = read_saved(path)
    model = Model.__new__(Model)
    model.compiled, model._frame, model.data_files = saved.compiled, saved.data, []
    return Fit(model, saved.posterior, run, versions)


def prior_check(
    model: Model,
    expression: str | None = None,
    *,
    statistic: str | float | Iterable[str | float] | None = None,
    by: str | Iterable[str] | None = None,
    bins: int | None = None,
    where: str | None = None,
    outcome: str | None = None,
    free: bool | None = None,
    draws: int = 200,
    seed: int = 1,
    fixed: str | Iterable[str] | None = None,
    values: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> "Check":
    """The data that the priors expect, beside the observed outcomes if the table has them.

    Parameters
    ----------
    model
        A `Model` with data, which may be a design without outcomes.
    expression, statistic, by, bins, where, outcome
        What to compare, and in which cells, as in `Fit.check`.
    free
        States follow the simulated outcomes. By default they follow the observed history, if
        there is one and nothing is fixed.
    draws
        How many data sets to simulate, each from one draw of the priors.
    seed
        Makes them repeatable.
    fixed
        Columns to keep as recorded.
    values
        Parameters to hold at given values, by name.
    levels
        The levels of each categorical or ordinal outcome that is not yet in the data.

    Returns
    -------
    Check
        Print it, or use its `table` of statistics, its `replicated` outcomes or `plot()`.

    Examples
    --------
    >>> print(stangen.prior_check(stangen.Model(text, stangen.design(agent=20, trial=60))))
    """
    from stangen.analysis.checks.options import CheckOptions
    from stangen.analysis.rows.encoding import prior_rows
    from stangen.present.checks import Check

    if not isinstance(model, Model):
        raise StangenError(
            f"A prior check needs a model, not a {type(model).__name__}.",
            fix="Pass stangen.Model(text, data), or fit.model.",
        )
    model = model.with_levels(levels)
    free = bool(model.compiled.with_table().lacking or fixed) if free is None else free
    asked = prior_rows(model.compiled, model.data, values, draws=draws, seed=seed)
    options = CheckOptions(
        expression=expression,
        statistic=statistic,
        by=by,
        bins=bins,
        where=where,
        outcome=outcome,
        free=free,
        fixed=fixed,
        draws=draws,
        seed=seed,
    )
    return Check(asked, options)


def rebuilt_model(source: Source, data: object, strategy: Strategy, replay: Replay) -> Model:
    """A model that takes over what an earlier one decided."""
    model = Model.__new__(Model)
    model._build(source, data, strategy, replay)
    return model
