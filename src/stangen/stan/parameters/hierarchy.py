"""Group effects in each form. Python decides what a template needs; the template lays it out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Effect, deviations_name
from stangen.ir.spec import Block
from stangen.ir.variables import Variable
from stangen.stan.formatting import comment
from stangen.stan.inputs import Inputs, needs_data
from stangen.stan.parameters.population import Population
from stangen.stan.parameters.priors import prior_arguments, section_of
from stangen.stan.printing import Stored
from stangen.stan.program import Location, Sampled
from stangen.stan.tree import Sample


@dataclass(frozen=True)
class BlockNames:
    """What the templates call one block's variables."""

    group: str
    levels: str
    size: int
    labels: str
    sds: tuple[str, ...]
    suffix: str
    factor: str | None
    """The Cholesky factor of its correlations, if it has any."""

    @property
    def sd_vector(self) -> str:
        return f"[{', '.join(self.sds)}]'"

    @property
    def cholesky(self) -> str:
        """The factor of its effects' covariance."""
        if self.factor:
            return f"diag_pre_multiply({self.sd_vector}, {self.factor})"
        return f"diag_matrix({self.sd_vector})"


class Hierarchy:
    """Declares the groups' sds and correlations, and knows which variable holds each effect."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self.inputs, self.program = population.inputs, population.program
        self.layout, self.plan = population.plan.layout, population.plan
        self.deviations: dict[Effect, Stored] = {}
        """Each effect's value for each level."""
        self.includes_mean: set[Effect] = set()
        """The effects whose variable holds the population's coefficient as well."""
        self.blocks: dict[Block, list[BlockNames]] = {}
        """For each stratum."""
        self._centered_on: set[str] = set()

    def write(self) -> None:
        """Declares every block's sds and correlations, and ordinary blocks of plain forms whole."""
        for block in self.layout.spec.blocks:
            factors = [factor for _, term in block.members for factor in term]
            if self.plan.bound is None and any(factor.is_categorical for factor in factors):
                cause = "This bar has an effect for each level of a factor, so it needs data."
                raise needs_data(cause, block.span)
            if self.plan.bound is None and block.structure.by:
                cause = "This bar has sds for each level of a factor, so it needs data."
                raise needs_data(cause, block.span)
            for member in block.group.members:
                self.inputs.group_index(member)
            strata = range(len(self.layout.strata(block.group)))
            self.blocks[block] = [self._declare(block, stratum) for stratum in strata]
            if not block.structure.is_exchangeable_normal:
                continue
            (names,) = self.blocks[block]
            if self.plan.forms[block].kind == "centered":
                self._centered(block, names)
            elif self.plan.forms[block].kind == "noncentered":
                self._noncentered(block, names)

    def _declare(self, block: Block, stratum: int) -> BlockNames:
        effects, siblings = self.layout.block_effects(block), self.layout.blocks(block.group)
        suffix = block.group.name + (f"_{siblings.index(block) + 1}" if len(siblings) > 1 else "")
        sds = tuple(self.population.sd(effect, stratum) for effect in effects)
        labels = ", ".join(comment(self.population.label(effect)) for effect in effects)
        correlation = self.layout.correlation(block, stratum)
        suffix += f"_{block.structure.by.name}_{stratum + 1}" if block.structure.by else ""
        return BlockNames(
            block.group.name,
            self.inputs.group_size(block.group),
            len(effects),
            labels,
            sds,
            suffix,
            declare_correlation(self.inputs, correlation, suffix, labels) if correlation else None,
        )

    def _deviations_at(self, block: Block, point: Mapping[str, Array]) -> Array:
        """(levels, effects)."""
        everything = self.layout.effects[block.group]
        places = [everything.index(effect) for effect in self.layout.block_effects(block)]
        return np.asarray(point[deviations_name(block.group)][0][:, places])

    def report(self, effects: tuple[Effect, ...], name: str, *, is_matrix: bool) -> None:
        """Says that `name` holds these effects' deviations, a column each."""
        for place, effect in enumerate(effects):
            index = (slice(None), place) if is_matrix else ()
            self.program.deviations[effect] = Location(name, index)
            after = str(place + 1) if is_matrix else ""
            self.deviations.setdefault(effect, Stored(name, effect.group, after=after))

    def _lay_out(self, form: str, block: Block, names: BlockNames, **context: object) -> None:
        r = self.program.names.get((block, "r"), f"r_{names.suffix}")
        template = f"hierarchy/{form}_{'correlated' if names.factor else 'independent'}.stan.jinja"
        self.program.add_template(template, block=names, r=r, **context)
        self.report(self.layout.block_effects(block), r, is_matrix=names.size > 1)

    def _noncentered(self, block: Block, names: BlockNames) -> None:
        effects = self.layout.block_effects(block)
        z = self.program.names.get((block, "z"), f"z_{names.suffix}")
        self._lay_out("noncentered", block, names, z=z)

        def start(point: Mapping[str, Array], _: object) -> Array:
            sds = np.concatenate([point[effect.sd] for effect in effects])
            unit = (self._deviations_at(block, point) / np.where(sds > 0, sds, 1)).T
            return np.asarray(unit if names.size > 1 else unit[0])

        self.program.sampled.append(Sampled(z, start, lambda: self._units(block)))

    def _centered(self, block: Block, names: BlockNames) -> None:
        effects = self.layout.block_effects(block)
        own = self.program.names.get((block, "coef"), f"coef_{names.suffix}")
        means = [self._mean(effect) for effect in effects]
        for place, effect in enumerate(effects):
            after = str(place + 1) if names.size > 1 else ""
            self.deviations[effect] = Stored(own, effect.group, after=after)
        self.includes_mean |= {effect for effect, mean in zip(effects, means, strict=True) if mean}
        codes = [self.population.code(mean) if mean else "0" for mean in means]
        self._lay_out("centered", block, names, own=own, means=codes)

        def start(point: Mapping[str, Array], _: object) -> Array:
            values = self._deviations_at(block, point) + [point[m][0] if m else 0 for m in means]
            return np.asarray(values if names.size > 1 else values[:, 0])

        self.program.sampled.append(Sampled(own, start, lambda: self._units(block)))

    def _mean(self, effect: Effect) -> str | None:
        """The coefficient to centre an effect on. Of crossed groups, only the first takes it."""
        name = self.layout.population_name(effect)
        if name is None or name in self._centered_on or effect.group.is_multiple:
            return None
        self._centered_on.add(name)
        return name

    def _units(self, block: Block) -> tuple[float, ...]:
        return (1.0,) * self.layout.group_size(block.group) * len(self.layout.block_effects(block))


def declare_correlation(inputs: Inputs, correlation: Variable, suffix: str, labels: str) -> str:
    """Declares a Cholesky factor with its prior, reports the matrix, and names the factor."""
    program, size = inputs.program, len(correlation.labels)
    factor = program.names.get((correlation, "L"), f"L_{suffix}")
    hint = "rescor" if correlation.name == "rescor" else f"cor_{suffix}"
    matrix = program.names.get(correlation, hint)
    prior = inputs.plan.parameters[correlation.name].prior
    assert prior
    context = {"factor": factor, "matrix": matrix, "size": size, "labels": labels}
    program.add_template("hierarchy/correlation.stan.jinja", **context)
    (shape,) = prior_arguments(inputs, factor, [prior], None, {})
    program.add(section_of(prior), Sample(factor, f"lkj_corr_cholesky({shape})"))
    program.results |= {name: Location(matrix, at) for name, at in correlation.entries.items()}

    def start(point: Mapping[str, Array], _: np.random.Generator | None) -> Array:
        values = np.eye(size)
        for name, at in correlation.entries.items():
            values[at] = values[at[::-1]] = point[name][0]
        return np.linalg.cholesky(values)

    # Stan takes the factor's entries row by row. The pilot has no guess for a bar's.
    by_row = sorted(correlation.entries, key=lambda name: sorted(correlation.entries[name])[::-1])
    guesses = tuple(name if correlation == inputs.layout.copula else 0.1 for name in by_row)
    program.sampled.append(Sampled(factor, start, lambda: guesses))
    return factor
