"""The functions that make or take a `Model`: compile, fit, load and prior_check."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stangen.errors import StangenError
from stangen.model import Model, model_of, planned_program

if TYPE_CHECKING:
    from stangen.fitted import Fit
    from stangen.present.checks import Check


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
    return planned_program(model, generate, threads).code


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
    return Fit(model_of(saved.compiled, saved.data, []), saved.posterior, run, versions)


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
    fixed: str | Iterable[str] | None = None,
    values: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
    draws: int = 200,
    seed: int = 1,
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
    fixed
        Columns to keep as recorded.
    values
        Parameters to hold at given values, by name.
    levels
        The levels of each categorical or ordinal outcome that is not yet in the data.
    draws
        How many data sets to simulate, each from one draw of the priors.
    seed
        Makes the simulations repeatable.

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
