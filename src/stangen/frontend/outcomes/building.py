"""Builds outcomes: each family's arguments, from a formula, the text, or a new parameter."""

from dataclasses import dataclass, field, replace

from stangen.errors import StangenError
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.alignment import LISTED, dimension_name
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.links import link_of
from stangen.frontend.expressions.names import Role
from stangen.frontend.formulas.bars import read_group
from stangen.frontend.formulas.building import Formulas
from stangen.frontend.formulas.double_links import Rewrites
from stangen.frontend.outcomes import races
from stangen.frontend.outcomes.additions import (
    exposure_of,
    known_error_only,
    measurement_error,
    read_additions,
    with_exposure,
    with_known_error,
)
from stangen.frontend.outcomes.among import read_among
from stangen.frontend.outcomes.custom import read_custom
from stangen.frontend.outcomes.family_calls import Part, gaps, share_of
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.outcomes.markov import chain_probabilities, read_chain
from stangen.frontend.outcomes.residuals import with_residuals
from stangen.frontend.outcomes.shares import read_probabilities, read_response, read_shares
from stangen.frontend.outcomes.thresholds import read_thres, specific_calls, specific_terms
from stangen.frontend.statements.autocorrelation import ORDERS
from stangen.frontend.statements.literals import constant
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.chains import Chain
from stangen.ir.family import FamilyParameter
from stangen.ir.latents import Latent
from stangen.ir.outcomes import Component, CutpointGroups, Outcome
from stangen.ir.spec import Predictor, State
from stangen.ir.table import Level
from stangen.ir.writing import label
from stangen.library.families.ordinal import ordinal
from stangen.library.links import LINKS

_WEIGHT = FamilyParameter("weight", "mixture weight", ("logit",), 0, 1, prior=("beta", (1, 1)))


@dataclass
class Outcomes:
    """Gives every family parameter its name first, since one outcome may use another's."""

    heads: list[Head]
    expressions: Expressions
    formulas: Formulas
    predictors: dict[str, Predictor] = field(default_factory=dict)
    """Those of the outcomes' own formulas."""
    states: list[State] = field(default_factory=list)
    """Their earlier residuals."""

    def __post_init__(self) -> None:
        self._stems: list[str] = []
        self._tasks = {head.name for head in self.heads[1:] if self._is_task(head)}
        self._several = len(self.heads) - len(self._tasks) > 1
        names = self.expressions.names
        for head in self.heads:
            for part in head.every_part:
                for parameter in self._estimated(head, part):
                    role = Role(parameter, head.name, is_own=True)
                    names.roles[self._own_name(head, part, parameter.name)] = role
        for head in [self.heads[0], *sorted(self.heads[1:], key=lambda other: other.name)]:
            for part in head.every_part:
                passed = [(p, part.given.get(p.name)) for p in part.family.parameters]
                passed += gaps(part)
                passed += chain_probabilities(head)
                for parameter, node in [*passed, (_WEIGHT, part.weight)]:
                    if isinstance(node, tree.Name) and names.is_parameter(node):
                        names.roles.setdefault(node.name, Role(parameter, head.name, is_own=False))

    def _is_task(self, head: Head) -> bool:
        """An outcome with nothing to estimate, such as a bandit's rewards, is only simulated."""
        free = any(
            part.family.cutpoints or any(p.fixed is None for p in self._left_out(head, part))
            for part in head.every_part
        )
        free = free or "mi" in head.additions
        free = free or not ORDERS.keys().isdisjoint(head.additions)
        right = head.statement.right
        values = right.arguments if head.by and isinstance(right, tree.Call) else (right,)
        return head.is_outright and not free and not self.expressions.names.needs_parameter(*values)

    def _estimated(self, head: Head, part: Part) -> list[FamilyParameter]:
        """One that must stay below another is a share of it, unless the text has more to say."""
        names = self.expressions.names
        said = {*names.declared, *names.statements.definitions}
        return [
            share_of(p) if p.below and self._own_name(head, part, p.name) not in said else p
            for p in self._left_out(head, part)
        ]

    @staticmethod
    def _left_out(head: Head, part: Part) -> list[FamilyParameter]:
        parameters = part.family.parameters[0 if head.is_outright else 1 :]
        left_out = {*part.given, *(["sigma"] if known_error_only(head) else [])}
        return [parameter for parameter in parameters if parameter.name not in left_out]

    def _own_name(self, head: Head, part: Part, name: str) -> str:
        return name + part.suffix + (f"_{head.name}" if self._several else "")

    def build(self, head: Head) -> Outcome:
        """The outcome, with a nominal response still to be numbered by `number_levels`."""
        response, levels, groups = self._response(head)
        additions = read_additions(head, self.expressions, response)
        thres = head.additions.get("thres")
        is_counted = bool(head.cbind or (thres and (thres.arguments or "x" in thres.keywords)))
        if groups:
            additions["thres"] = groups.group
        if sum(constant(part.weight) or 0 for part in head.parts if part.weight) > 1:
            fix = "The last family has the weight that the others leave."
            cause = "These weights add up to more than 1."
            raise StangenError(cause, head.statement.right.span, fix)
        components = [
            self._race(head, part, additions["dec"])
            if part.racers
            else self._with_cutpoints(head, self._component(head, part, levels), groups)
            for part in head.parts
        ]
        arguments = [argument for c in components for argument in c.arguments.values()]
        self._line_up(head, arguments)
        offers = [p.among for p in head.parts if not head.decision or "dec" in p.family.needs]
        chosen = head.decision.text if head.decision else head.name
        chain = read_chain(head, head.markov, self.expressions) if head.markov else None
        outcome = Outcome(
            head.name,
            response,
            _with_weights(components, chain),
            head.statement.targets[0].span,
            levels,
            read_group(head.by, self.expressions) if head.by else None,
            additions,
            head.decision.name if isinstance(head.decision, tree.Name) else None,
            head.name in self._tasks,
            cbind=head.shared,
            among=read_among(offers, chosen, arguments, self.expressions),
            chain=chain,
            latent=Latent(head.name, span=head.column.span) if "mi" in head.additions else None,
            error=measurement_error(head, self.expressions),
            exposure=exposure_of(head, self.expressions),
            learns_levels=head.parts[0].family.support.has_levels and not is_counted,
        )
        suffix = f"_{head.name}" if self._several else ""
        outcome, states = with_residuals(outcome, head, self.expressions, suffix)
        self.states += states
        return outcome

    def _response(
        self, head: Head
    ) -> tuple[ex.Expr, tuple[Level, ...] | None, CutpointGroups | None]:
        """The left of the `~` as numbers, its levels, and any groups of its cutpoints."""
        family, kinds = head.parts[0].family, self.expressions.kinds
        if head.cbind:
            response = read_response(head.cbind, self.expressions, is_whole=head.is_along_columns)
        else:
            response = self.expressions.data(head.statement.targets[0], "An outcome")
        levels: tuple[Level, ...] | None = head.shared if head.is_along_columns else None
        groups = None
        if family.support.has_levels:
            levels = coding.outcome_levels(response, family, kinds)
            if family.support.kind == "ordinal":
                levels, groups = read_thres(head, self.expressions, levels)
                response = coding.numbered(response, levels)
            elif levels is None:
                levels = self.expressions.alignment.levels.get(head.name)
        elif family.support.kind == "binary":
            response = coding.binary(response, kinds, has_subset="subset" in head.additions)
            levels = response.levels if isinstance(response, ex.Coded) else (0.0, 1.0)
        elif kinds.of(response) == "text":
            raise StangenError(
                f"'{head.name}' is text, and the {family.name} family needs numbers.",
                head.column.span,
                "Use bernoulli for two levels, and categorical or cumulative for more.",
            )
        return response, levels, groups

    def _line_up(self, head: Head, arguments: list[ex.Expr]) -> None:
        """Its families' vectors meet, and a bare list is of the levels that it chooses between."""
        every = [e.dims for e in arguments if len(e.dims) == 1 and LISTED not in e.dims]
        if every and not head.is_along_columns:
            self.expressions.alignment.join(every, head.statement.right.span)
            chosen = dimension_name(head.decision or head.column)
            self.expressions.alignment.columns[every[0][0]] = chosen

    def _race(self, head: Head, part: Part, decision: ex.Expr) -> Component:
        racers = [self._component(head, r, None, is_whole=not part.level_list) for r in part.racers]
        racers = races.in_order(racers, part.level_list, decision, self.expressions.kinds)
        if not part.level_list:
            races.require_levels(racers[0], head.statement.right)
        own = self._component(head, part, None)
        return replace(races.race_component(racers, own.arguments["ndt"]), weight=own.weight)

    def _component(
        self, head: Head, part: Part, levels: tuple[Level, ...] | None, *, is_whole: bool = False
    ) -> Component:
        """If `is_whole`, an argument may have a value for each level."""
        family = part.family
        arguments = {name: self._given(head, part, name, is_whole=is_whole) for name in part.given}
        if part.custom:
            family, arguments = read_custom(
                part.custom, head.statement, self.expressions, self._stems, is_whole=is_whole
            )
        if not head.is_outright:
            arguments[family.main.name] = self._by_formula(head, levels)
        for parameter in self._estimated(head, part):
            arguments[parameter.name] = self._own_parameter(head, part, parameter)
        for parameter in family.parameters:
            if parameter.below and parameter.name not in arguments:
                share = arguments[share_of(parameter).name]
                arguments[parameter.name] = ex.call("*", share, arguments[parameter.below])
        if "se" in head.additions:
            arguments["sigma"] = with_known_error(head, self.expressions, arguments.get("sigma"))
        if "rate" in head.additions:
            arguments = with_exposure(head, self.expressions, family, arguments)
        if part.weight:
            _require_in_range(_WEIGHT, part.weight)
        count = family.cutpoints
        if count == "levels":
            count = len(self._known(head, levels)) - 1
        return Component(
            family,
            {parameter.name: arguments[parameter.name] for parameter in family.parameters},
            self.expressions.number(part.weight) if part.weight else None,
            self._own_name(head, part, "cutpoint"),
            int(count),
            bool(head.decision) and "dec" not in family.needs,
        )

    def _with_cutpoints(
        self, head: Head, component: Component, groups: CutpointGroups | None
    ) -> Component:
        """Under the record that has its groups of cutpoints, or its category-specific effects."""
        family, calls = component.family, specific_calls(head)
        if not (family.latent and (groups or calls)):
            return component
        count = component.cutpoint_count
        each = specific_terms(calls, self.expressions, count, groups) if calls else []
        family = ordinal(family.name, family.latent, by_group=bool(groups), specific=len(each))
        shifts = (p.name for p in family.parameters if p not in component.family.parameters)
        values = {name: ex.Linear(f"{name}[{head.name}]") for name in shifts}
        for value, terms in zip(values.values(), each, strict=True):
            shared = self.predictors[f"mu[{head.name}]"]
            own = replace(shared, name=value.name, value=value, terms=terms, body=None)
            self.predictors[own.name] = own
        return replace(
            component,
            family=family,
            arguments={**component.arguments, **values},
            cutpoint_groups=groups,
            specific=tuple(value.name for value in values.values()),
        )

    def _given(self, head: Head, part: Part, name: str, *, is_whole: bool) -> ex.Expr:
        family, node = part.family, part.given[name]
        if family.has_options and name == family.main.name:
            if head.cbind:
                return read_shares(node, head.cbind, self.expressions)
            return read_probabilities(node, self.expressions)
        _require_in_range(next(p for p in family.parameters if p.name == name), node)
        return self.expressions.numbers(node) if is_whole else self.expressions.number(node)

    def _own_parameter(self, head: Head, part: Part, parameter: FamilyParameter) -> ex.Expr:
        names, name = self.expressions.names, self._own_name(head, part, parameter.name)
        if definition := names.statements.definitions.get(name):
            _require_in_range(parameter, definition.body)
            value = self.expressions.definition(name, definition.name)
            self.expressions.kinds.require_number(value)
            return self.expressions.single(value, definition.body)
        if name in names.statements.states:
            cause = (
                f"'{name}' is the {parameter.meaning} of '{head.name}', so it cannot be a state."
            )
            fix = f"Rename the state, and define:\n  {name} = the_state"
            raise StangenError(cause, names.statements.states[name].name.span, fix)
        mentioned = name in names.declared or link_of(name, names)[0] != "identity"
        if parameter.fixed is not None and not mentioned:
            return ex.Number(parameter.fixed)
        return self.expressions.parameter(name, names.declared.get(name, head.column))

    def _known(self, head: Head, levels: tuple[Level, ...] | None) -> tuple[Level, ...]:
        """Three levels stand in until the outcome is simulated; a program needs the real ones."""
        if levels is None and self.expressions.names.table is None:
            raise StangenError(
                f"This model has parameters for each level of '{head.name}', so it needs data.",
                head.column.span,
                "Give the data (--data FILE).",
            )
        return levels or (1.0, 2.0, 3.0)

    def _by_formula(self, head: Head, levels: tuple[Level, ...] | None) -> ex.Expr:
        family = head.parts[0].family
        prefix = f"{head.name}_" if self._several else ""
        if not family.has_options:
            link = head.link or family.main.links[0]
            return self._predictor(head, f"mu[{head.name}]", link, prefix)
        if self.expressions.names.needs_parameter(head.statement.right):
            raise StangenError(
                f"'{head.name}' is {family.name}, so it needs one value for each level.",
                head.statement.right.span,
                f"Give them outright:\n  {head.statement.targets[0].text} ~ "
                f"{family.name}(softmax(...))",
            )
        logits = [
            self._predictor(head, f"mu[{head.name}={level}]", "identity", f"{prefix}mu{level}_")
            for level in map(label, self._known(head, levels)[1:])
        ]
        each = ex.Each((head.name,))
        return algebra.softmax(ex.Pick("options", (each, ex.Number(0.0), *logits)))

    def _predictor(self, head: Head, name: str, link: str, prefix: str) -> ex.Expr:
        family, right = head.parts[0].family, head.statement.right
        value = LINKS[link].natural(ex.Linear(name))
        blank = Predictor(
            name=name,
            link=link,
            value=value,
            terms=(),
            body=None,
            prefix=prefix,
            is_outcome=True,
            span=right.span,
            role=family.main,
            outcome=head.name,
        )
        rewrites = Rewrites(
            f"{head.left()} ~ {family.name}(...)", f"{head.left(f'{family.name}({link})')} ~ ..."
        )
        is_unwritten = head.link is None and link != "identity"
        apart = specific_calls(head)
        predictor = self.formulas.read(blank, right, rewrites if is_unwritten else None, apart)
        if family.cutpoints == "levels":
            if predictor.terms and predictor.terms[0]:
                cause = f"The {family.name} family has cutpoints in place of an intercept."
                raise StangenError(cause, right.span, "Leave out the 0.")
            predictor = replace(predictor, terms=predictor.terms[1:])
        self.predictors[name] = predictor
        return value


def _require_in_range(parameter: FamilyParameter, node: tree.Node) -> None:
    value = constant(node)
    if value is not None and not parameter.lower <= value <= parameter.upper:
        cause = f"The {parameter.meaning} cannot be {node.text}."
        fix = f"It lies between {label(parameter.lower)} and {label(parameter.upper)}."
        raise StangenError(cause, node.span, fix)


def _with_weights(components: list[Component], chain: Chain | None) -> tuple[Component, ...]:
    if chain:
        return tuple(replace(c, weight=chain.weight(place)) for place, c in enumerate(components))
    weights = [component.weight for component in components if component.weight]
    if weights:
        components[-1] = replace(components[-1], weight=algebra.complement(algebra.add(*weights)))
    return tuple(components)
