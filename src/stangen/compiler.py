"""The compiler, top to bottom: text and a table in, a Stan program out."""

from dataclasses import dataclass, field, replace

from stangen.binding.bound import Bound
from stangen.binding.checks.designs import check_designs
from stangen.binding.checks.probabilities import check_probabilities
from stangen.binding.checks.table import check
from stangen.binding.learning import hold_out, learn
from stangen.binding.notes import data_notes
from stangen.errors import StangenError, nearest
from stangen.frontend.priors.matching import match_priors
from stangen.frontend.priors.origins import refuse_far_origins
from stangen.frontend.priors.parameters import list_parameters
from stangen.frontend.priors.shrinkage import with_scales
from stangen.frontend.resolve.resolver import Resolved, resolve
from stangen.frontend.resolve.source import Source
from stangen.ir.arrays import Array
from stangen.ir.layout import Encoding, Layout
from stangen.ir.replay import ColumnType, Replay
from stangen.ir.spec import Spec
from stangen.ir.table import Table
from stangen.ir.variables import Parameters, Prior
from stangen.optimize.planner import Planner
from stangen.optimize.records import Options, Strategy
from stangen.stan.render import Rendered, render


@dataclass(frozen=True, eq=False)
class Compiled:
    """What each stage made of a model."""

    source: Source
    resolved: Resolved
    layout: Layout
    bound: Bound | None
    parameters: Parameters
    planner: Planner
    data_notes: tuple[str, ...]
    """Such as the rows that were dropped."""
    replay: Replay
    _programs: dict[Options, Rendered] = field(default_factory=dict)

    @property
    def spec(self) -> Spec:
        return self.layout.spec

    @property
    def column_types(self) -> dict[str, ColumnType]:
        """How each column that the model uses was read."""
        bound, sequence = self.with_table(), self.spec.sequence
        used = {
            *bound.rows.columns,
            *self.resolved.columns,
            *(sequence.columns if sequence else ()),
        }
        return {
            name: ColumnType(column.kind, column.levels, column.declared, column.ordered)
            for name, column in bound.table.columns.items()
            if name in used
        }

    @property
    def default_priors(self) -> dict[str, Prior]:
        """Those whose numbers are known, by result name."""
        priors = {name: parameter.prior for name, parameter in self.parameters.items()}
        return {n: p for n, p in priors.items() if p and p.source != "written" and p.is_settled}

    @property
    def settled(self) -> Replay:
        """All that it decided, for another process to build the same model."""
        return replace(
            self.replay,
            encoding=self.layout.encoding,
            default_priors=self.default_priors,
            column_types=self.column_types if self.bound else None,
        )

    def program(self, options: Options | None = None) -> Rendered:
        options = options or Options()
        if self.bound:
            self.observed()
        if options not in self._programs:
            # Programs that differ only in their priors' numbers must be the same text.
            source = replace(self.source, priors={}) if options.priors_as_data else self.source
            self._programs[options] = render(self.planner.plan(options), source.whole_text)
        return self._programs[options]

    def without(self, is_held: Array) -> "Compiled":
        """The same model with the same priors, with some rows left out of its likelihood."""
        bound = hold_out(self.observed(), is_held)
        planner = Planner(bound.layout, self.parameters, bound, self.planner.strategy)
        return replace(self, layout=bound.layout, bound=bound, planner=planner, _programs={})

    def with_table(self) -> Bound:
        if self.bound is None:
            raise StangenError(
                "This needs data, and the model has none.", fix="Pass it: Model(text, data)"
            )
        return self.bound

    def observed(self) -> Bound:
        """The data, which must hold the outcomes."""
        bound = self.with_table()
        for name in bound.lacking:
            span = self.spec.column_owners[name].span
            if name in bound.table.columns:
                raise StangenError(
                    f"The column '{name}' has no values.", span, "Check how the data was read."
                )
            close = nearest(name, bound.table.columns)
            fix = f"Did you mean '{close}'?" if close else "Add it, or simulate it first."
            raise StangenError(f"No column named '{name}' in the data.", span, fix)
        return bound


def compile_model(
    source: Source, table: Table | None, strategy: Strategy, replay: Replay
) -> Compiled:
    """A model that replays an encoding was accepted once, and is not checked: a fit must open."""
    is_new = replay.encoding is None

    # What it means.
    resolved = resolve(source, table, replay.encoding)
    if is_new and resolved.refusals:
        raise resolved.refusals[0]
    spec = replace(resolved.spec, tables=source.tables)

    # The numbers that it needs from the table.
    bound = learn(spec, table, replay.encoding) if table else None
    if bound and is_new:
        check(bound)
    layout = bound.layout if bound else Layout(spec, Encoding())

    # What is estimated, and with which priors.
    written = match_priors(layout)
    undecided = check_designs(bound, written) if bound and is_new else []
    layout = with_scales(layout, bound, written)
    bound = replace(bound, layout=layout) if bound else None
    parameters = list_parameters(layout, bound, written, replay.default_priors)
    if bound and is_new:
        check_probabilities(bound, parameters)
        refuse_far_origins(bound, parameters)

    # How Stan computes it. The planner waits until `Compiled.program` asks for a program.
    observed = bound if bound and not bound.lacking else None
    planner = Planner(layout, parameters, observed, strategy)
    notes = data_notes(spec, bound, undecided)
    return Compiled(source, resolved, layout, bound, parameters, planner, notes, replay)
