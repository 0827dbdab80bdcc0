"""Parameter recovery: simulate with known values, fit, and see how close the estimates come."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from stangen.analysis.options import Names, as_list, require_count
from stangen.analysis.simulation.truths import relative_predictors, without_relative
from stangen.batches.runner import Runner, StudyOptions, require_feasible, with_options_help
from stangen.batches.tasks import Key, Rows, Sampler, Task
from stangen.compiler import Compiled
from stangen.errors import StangenError, listing, require_known
from stangen.fitted import Fit
from stangen.ir.arrays import Array
from stangen.model import Model
from stangen.numeric.levels import level_values
from stangen.numeric.rows import Values
from stangen.posterior.estimate_notes import level_notes, summary_notes
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity
from stangen.posterior.summaries import check_prob
from stangen.studies import inputs
from stangen.studies.designs import largest_table, resized
from stangen.studies.measures import estimate_rows, population_draws, true_values
from stangen.studies.posterior_truths import PosteriorTruths
from stangen.studies.results import Study
from stangen.studies.simulators import Simulator, check_values, on_simulated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POPULATION = "population"


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Study):
    """`table` has a row for each estimate of each fit, beside its truth.

    `level` is "population" or a group's name, and `unit` the member of that group. The columns
    `true_NAME` and `n_NAME` hold the cell's place in the grid.
    """

    prob: float
    notes: tuple[str, ...] = ()
    name = "recovery"

    def _columns(self, *prefixes: str) -> list[str]:
        return [column for column in self.fits if column.startswith(prefixes)]

    def _keys(self, by: str | Sequence[str]) -> list[str]:
        grid, keys = self._columns("true_", "n_"), as_list(by)
        require_known(keys, ["cell", *grid], "The grid has no column", "columns")
        return grid if "cell" in keys else keys

    def _varying(self, prefix: str) -> list[str]:
        return [column for column in self._columns(prefix) if self.fits[column].nunique() > 1]

    def summary(self, *, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Bias, RMSE, coverage and correlation of the posterior means, for each design size.

        Parameters
        ----------
        by
            Other columns of the grid to split by: "cell" is every one, and [] is none.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter in each part of the grid. A group's correlation is taken
            across its members within each fit, and then averaged.

        Examples
        --------
        >>> study.summary(by="true_bias")
        """
        keys = self._columns("n_") if by is None else self._keys(by)
        index = ["level", "parameter", *keys]
        cells, found = dict(_split(self.fits, keys)), []
        for (level, parameter), rows in _split(self.table, ["level", "parameter"]):
            measured = dict(_split(rows, keys))
            for cell, fits in cells.items():
                labels = dict(zip(index, (level, parameter, *cell), strict=True))
                accuracy = _accuracy(measured[cell]) if cell in measured else {}
                counts = {s: int((fits["status"] == s).sum()) for s in ("unconverged", "failed")}
                found.append(labels | accuracy | {"fits": len(fits)} | counts)
        columns = ["bias", "rmse", "coverage", "correlation", "fits", "unconverged", "failed"]
        return pd.DataFrame(found).set_index(index).reindex(columns=columns)

    def plot(
        self,
        parameters: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
    ) -> "Figure":
        """Estimates against the truth: a panel for each parameter, and a colour for each size.

        Parameters
        ----------
        parameters
            The names of those to draw. By default, all.
        by
            Other columns of the grid to colour by. With one size, the default is the first true
            value that varies.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> study.plot("bias", by="n_agent")
        """
        from stangen.plots.studies import recovery

        default = self._varying("n_") or self._varying("true_")[:1]
        return recovery(self._rows_of(parameters), by=default if by is None else self._keys(by))

    def _tables(self) -> dict[str, pd.DataFrame]:
        return super()._tables() | {"cells": self.summary(by="cell").reset_index()}

    def _heading(self) -> str:
        cells, replications = (self.fits[name].nunique() for name in ("cell", "replication"))
        return f"Parameter recovery: {cells} x {replications} (cells x replications)"

    def _remarks(self) -> list[str]:
        remarks = [f"Estimates are posterior means; coverage is of {100 * self.prob:g}% intervals."]
        if unknown := list(self.table["parameter"][self.table["truth"].isna()].dropna().unique()):
            remarks.append(f"The simulator has no true value for {listing(unknown)}.")
        return [*remarks, *self.notes]


@with_options_help
def recover(
    model: Model | str | Fit,
    data: object = None,
    *,
    values: Mapping[str, float | Iterable[float]] | None = None,
    sizes: Mapping[str, int | Iterable[int]] | None = None,
    replications: int = 5,
    groups: str = "new",
    simulator: Model | str | None = None,
    prob: float = 0.95,
    fixed: Names = None,
    levels: inputs.Levels = None,
    **options: Unpack[StudyOptions],
) -> Recovery:
    """Simulates and fits each combination of true values and design sizes, several times.

    Parameters
    ----------
    model, data
        A model, a fit, or a model's text with a table or a `stangen.design`. `data` replaces a
        model's or a fit's own table.
    values
        The true values to try, by parameter. Those that are not given are drawn from their priors;
        or with a fit, each replication takes them from one draw of its posterior.
    sizes
        The numbers of levels to try, by column. A smaller size keeps the first levels, and keeps
        groups of subjects in proportion. A larger one repeats levels under new labels. If the
        table lacks that column, it is repeated for each level.
    replications
        How many tables to simulate for each combination.
    groups
        With a fit: "new" draws each level's effects anew, from that draw's population. "known"
        keeps those of the draw.
    simulator
        Another model, which gets the values and makes the data that `model` is fitted to.
    prob
        The share of the posterior in the intervals whose coverage is counted.
    fixed, levels
        As in `Model.simulate`.

    Returns
    -------
    Recovery
        With `table`, `fits`, `summary()`, `plot()` and `save()`.

    Examples
    --------
    >>> stangen.recover("choice ~ bias + (1|agent)", values={"bias": [0, 1], "sd_agent__bias": 0.5},
    ...                 sizes={"agent": [20, 50], "trial": 120})
    >>> stangen.recover(fit, replications=20)
    """
    runner, replications = Runner(options), require_count(replications, "replications")
    check_prob(prob)
    value_grid = inputs.read_grid(values, "values", '{"bias": [0, 0.5]}')
    size_grid = inputs.read_grid(sizes, "sizes", '{"agent": [20, 50]}')
    truths = _truths(model, groups, value_grid, simulator)
    model = model.model if isinstance(model, Fit) else model
    if size_grid:
        if data is None and isinstance(model, Model) and model.compiled.bound:
            data = model.data
        data = largest_table(data, size_grid)
    model, kept = inputs.to_simulate(model, data, levels), as_list(fixed)
    source = model if simulator is None else inputs.to_simulate(simulator, model.data)
    if truths:
        truths.require_members(model.data, size_grid)
    designs = [
        (size, source.with_data(resized(source, size), keep_priors=True))
        for size in inputs.crossed(size_grid)
    ]
    require_feasible(len(designs) * len(inputs.crossed(value_grid)) * replications)
    cells = [
        (_prefixed("true_", given) | _prefixed("n_", size), Simulator(sized, given, kept))
        for given in inputs.crossed(value_grid)
        for size, sized in designs
    ]

    def with_truths(simulate: Simulator, replication: int) -> Simulator:
        if truths is None:
            return simulate
        # No cell has the number 0, and every cell gets the same draw.
        drawn = truths.draw(runner.sampler.seeds((0, replication))[0])
        return replace(simulate, values=drawn | {**simulate.values}, keeps_gaps=True)

    # Without a fit's draw, the values are the same at every size, so one size checks them.
    for _, simulate in cells if truths else cells[:: len(designs)]:
        check_values(with_truths(simulate, 1))
    on_simulated(model, with_truths(cells[0][1], 1)(runner.sampler.seeds((1, 1))[0]))
    tasks = (
        Task(
            (cell, replication),
            {"cell": cell, **labels, "replication": replication},
            partial(
                _recover_once, with_truths(simulate, replication), model, (cell, replication), prob
            ),
        )
        for replication in range(1, replications + 1)
        for cell, (labels, simulate) in enumerate(cells, 1)
    )
    study = {
        "kind": "recovery",
        **identity(model),
        "fixed": kept,
        "prob": prob,
        "simulator": None if simulator is None else identity(source),
        "values": list(value_grid.items()),
        "sizes": list(size_grid.items()),
        "posterior": truths.digest() if truths else None,
        "groups": groups if truths else None,
    }
    found = runner.run(study, tasks, len(cells) * replications)
    return runner.saved(Recovery(*found, prob, tuple(_notes(source, truths))))


def _truths(
    model: object, groups: str, values: Mapping[str, Any], simulator: object
) -> PosteriorTruths | None:
    if not isinstance(model, Fit):
        if groups != "new":
            raise StangenError(
                f"groups={groups!r} is for a fit, whose levels have effects to keep.",
                fix="Pass a fit, or leave it out.",
            )
        return None
    if simulator is not None:
        raise StangenError(
            "A fit's posterior gives true values for its own model, and not for simulator=.",
            fix="Pass fit.model, with the simulator's values in values=.",
        )
    return PosteriorTruths(model, groups, list(values))


def _notes(source: Model, truths: PosteriorTruths | None) -> Iterator[str]:
    bound, spec = source.compiled.with_table(), source.compiled.spec
    if truths:
        levels = "drawn anew" if truths.groups == "new" else "those of that draw"
        effects = f", and the levels' effects are {levels}" if spec.groups else ""
        yield f"Each replication's true values are one draw of the fit's posterior{effects}."
    yield from [*summary_notes(bound.layout), *level_notes(bound.layout)]
    if spec.correlations:
        yield (
            "Names that start with rescor__ are correlations, as in the summary and in "
            "fit.coefficients(). Their formulas' coefficients and sds are on the fisher scale."
        )
    if relative := sorted(relative_predictors(bound.layout)):
        yield (
            f"The formula of {listing(relative)} is relative to the fastest response, which "
            "differs in each table, so its coefficients have no one true value."
        )
    if not all(np.isin(bound.weights(outcome), (0, 1)).all() for outcome in spec.scored):
        yield (
            "A row with a fractional weight, in a sequence or under per() is simulated once and "
            "then counted by its weight, so coverage is not nominal."
        )


def _prefixed(prefix: str, cell: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in cell.items()}


def _recover_once(
    simulate: Simulator, model: Model, key: Key, prob: float, sampler: Sampler
) -> tuple[SampledModel, Rows]:
    data_seed, fit_seed = sampler.seeds(key)
    table = simulate(data_seed)
    fit = sampler.fit(model.with_data(table, keep_priors=True), fit_seed)
    # A member's value may need the outcome's column, which the simulator's own table lacks.
    is_own = simulate.model.compiled.source == model.compiled.source
    source = (fit if is_own else simulate.model.with_data(table, keep_priors=True)).compiled
    values = true_values(source, table.attrs["truth"])
    truth = _true_places(simulate.model.compiled, source, values)
    draws = _by_place(fit.compiled, population_draws(fit), fit.posterior.values)
    labels = [
        dict(zip(("level", "parameter", "unit"), place, strict=True))
        | {"truth": float(truth[place][0]) if place in truth else np.nan}
        for place in draws
    ]
    return fit, estimate_rows(np.column_stack(list(draws.values())), labels, prob)


def _true_places(
    simulator: Compiled, source: Compiled, values: Values
) -> dict[tuple[str, str, str], Array]:
    """`source` is the simulator's model on the table that it made."""
    comparable = without_relative(source.layout, values)
    population = {name: x for name, x in comparable.items() if x.ndim == 1}
    found = _by_place(source, population, comparable)
    if relative := relative_predictors(simulator.layout):
        # A member's time itself is comparable, as it was under the simulator's fastest response.
        own = _by_place(simulator, {}, values)
        found |= {place: x for place, x in own.items() if place[1] in relative}
    return found


def _by_place(
    compiled: Compiled, population: Values, values: Values
) -> dict[tuple[str, str, str], Array]:
    """The population's numbers, and then each member's own, by level, parameter and unit."""
    found = {(_POPULATION, name, ""): x for name, x in population.items()}
    layout, rows = compiled.layout, compiled.with_table().rows
    for group in compiled.spec.groups:
        level = f"each {group.name}" if group.name == _POPULATION else group.name
        for name, x in level_values(layout, rows, group, values).items():
            members = zip(layout.group_labels(group), x.T, strict=True)
            found |= {(level, name, unit): own for unit, own in members}
    return found


def _split(table: pd.DataFrame, keys: list[str]) -> list[tuple[tuple[Any, ...], pd.DataFrame]]:
    return list(table.groupby(keys, sort=False)) if keys else [((), table)]


def _accuracy(rows: pd.DataFrame) -> dict[str, float]:
    if (rows := rows.dropna(subset="truth")).empty:
        return {}
    error = rows["mean"] - rows["truth"]
    is_population = (rows["unit"] == "").all()
    sets = _split(rows, [] if is_population else ["cell", "replication"])
    return {
        "bias": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "coverage": rows["truth"].between(rows["lower"], rows["upper"]).mean(),
        "correlation": pd.Series([_correlation(part) for _, part in sets]).mean(),
    }


def _correlation(rows: pd.DataFrame) -> float:
    """NaN where the truth does not vary."""
    truth, mean = rows["truth"].to_numpy(), rows["mean"].to_numpy()
    return float(np.corrcoef(truth, mean)[0, 1]) if np.ptp(truth) and np.ptp(mean) else np.nan
