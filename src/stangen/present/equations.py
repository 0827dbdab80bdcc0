"""A model as equations, in the form that its user would write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from stangen.errors import listing
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.chains import Chain, Shares
from stangen.ir.groups import Group
from stangen.ir.layout import Layout, deviations_name, freedom_name
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Block, Predictor
from stangen.ir.terms import Term, data_factors, is_one_column, term_text
from stangen.ir.writing import label, written
from stangen.library.links import LINKS

_MATRIX = (
    "rescor is the matrix exponential of A, rescaled to a unit diagonal; A has a zero diagonal, "
    "and each pair's fisher() off it"
)


@dataclass(frozen=True)
class Equation:
    left: ex.Expr
    relation: str
    """'~', '=' or '->'."""
    right: ex.Expr
    remark: str = ""

    def __str__(self) -> str:
        line = f"{written(self.left)} {self.relation} {written(self.right)}"
        return f"{line}   ({self.remark})" if self.remark else line


def equations(layout: Layout) -> list[Equation]:
    """The model with nothing implied: every coefficient, link and level is written out."""
    spec = layout.spec
    outcomes = [outcome.as_written for outcome in spec.outcomes]
    found = [_outcome(outcome) for outcome in outcomes]
    if spec.copula:
        margins = ex.Call("", tuple(map(ex.Column, spec.copula)))
        joined = ex.call("gaussian_copula", ex.Estimate("rescor"))
        found.append(Equation(margins, "~", joined, _MATRIX if spec.correlations[1:] else ""))
    found += _definitions(layout, outcomes)
    found += _states(layout)
    found += _true_values(layout)
    found += [_block(layout, block) for block in spec.blocks]
    return [replace(equation, right=_shown(layout, equation.right)) for equation in found]


def _definitions(layout: Layout, outcomes: Sequence[Outcome]) -> list[Equation]:
    """The formulas and the named expressions that the outcomes and the priors use."""
    spec, found = layout.spec, []
    inputs = [*(expr for outcome in outcomes for expr in outcome.alone.inputs), *spec.correlations]
    for part in spec.walk([*spec.written_densities, *inputs, *spec.prior_arguments]):
        if isinstance(part, ex.Linear):
            found += _predictor(layout, spec.predictors[part.name])
        elif (vector := _named_vector(part)) is not None:
            if (equation := _vector(layout, vector)) not in found:
                found.append(equation)
        elif isinstance(part, ex.Defined) and part.name not in spec.predictors:
            found.append(Equation(part, "=", part.arguments[0]))
    return found


def _states(layout: Layout) -> Iterator[Equation]:
    for state in layout.spec.states.values():
        if state.is_lag:
            continue
        yield Equation(state.own, "=", state.start, "at the start of a sequence")
        yield Equation(state.own, "->", state.update, "after each row")
        if state.otherwise:
            yield Equation(ex.Estimate(state.name), "->", state.otherwise, "its other levels")


def _true_values(layout: Layout) -> Iterator[Equation]:
    """Those of me() and mi(): their population, and their error of measurement."""
    spec = layout.spec
    for together in spec.measured:
        correlation = layout.measured_correlation(together)
        remark = f"correlated by {correlation.name}" if correlation else ""
        for latent in together:
            moments = map(ex.Estimate, (latent.mean_name, latent.sd_name))
            yield Equation(latent, "~", ex.call("normal", *moments), remark)
    for latent in spec.latents:
        if error := spec.error_of(latent):
            yield Equation(latent.children[0], "~", ex.call("normal", latent, error))


def _named(name: str, value: ex.Expr) -> ex.Expr:
    """The argument `name = value`."""
    return ex.Call("=", (ex.Estimate(name), value))


def _block(layout: Layout, block: Block) -> Equation:
    group, structure, correlation = block.group, block.structure, layout.correlation(block)
    labels = ", ".join(effect.label for effect in layout.block_effects(block))
    names = [f"sd_{group.name}", *([correlation.name] if correlation else [])]
    stratum = f"[{structure.by.name}]" if structure.by else ""
    arguments = [ex.Number(0.0), *(ex.Estimate(name + stratum) for name in names)]
    if structure.is_student:
        arguments.insert(0, ex.Estimate(freedom_name(group)))
    family = "student_t" if structure.is_student else "normal"
    right = ex.call(f"multi_{family}" if correlation else family, *arguments)
    remark = f"for each {group.name}"
    if group.is_multiple:
        weights = listing(map(written, structure.written_weights or structure.weights))
        shares = "in proportion to" if structure.written_weights else "by"
        remark = (
            f"for each level of {listing(group.columns)}, which a row weighs {shares} {weights}"
        )
    remark += f", with covariance {structure.cov} across them" if structure.cov else ""
    return Equation(ex.Estimate(f"{deviations_name(group)}[{labels}]"), "~", right, remark)


def _named_vector(expr: ex.Expr) -> ex.Vector | None:
    """That of a definition with an index, whether it is read whole or at one level."""
    inner = expr.children[0] if isinstance(expr, ex.Defined) else None
    found = expr.whole if isinstance(expr, ex.Chosen) and expr.name != "c" else inner
    return (
        found if isinstance(found, ex.Vector) and found.name == getattr(expr, "name", "") else None
    )


def _vector(layout: Layout, vector: ex.Vector) -> Equation:
    levels = listing(map(label, layout.spec.levels_along(vector.dims)), most=20)
    remark = f"for {levels}" if vector.arguments[2:] and levels else "for every level"
    return Equation(ex.Estimate(f"{vector.name}[{vector.dims[0]}]"), "=", vector, remark)


def _shown(layout: Layout, expr: ex.Expr) -> ex.Expr:
    """As the user would write it: softmax and entropy, rather than what they are computed by."""
    if isinstance(expr, ex.Defined):
        return expr
    if isinstance(expr, ex.Total):
        return algebra.add(*map(ex.Column, expr.columns))
    if isinstance(expr, ex.Probabilities):
        return _shown(layout, expr.arguments[0])
    if isinstance(expr, ex.Linear):
        return ex.Estimate(_row_name(layout, layout.spec.predictors[expr.name]))
    if logits := algebra.softmax_argument(expr):
        expr = ex.call("softmax", *(logits.children[1:] if type(logits) is ex.Pick else [logits]))
    elif isinstance(expr, ex.Vector):
        return _shown(
            layout, ex.call("c", *expr.children[1:]) if expr.children[2:] else expr.children[1]
        )
    elif isinstance(expr, ex.Call) and expr.name == "entropy_of_logit" and expr.span:
        return ex.Estimate(expr.span.text)
    return expr.with_children(tuple(_shown(layout, child) for child in expr.children))


def _row_name(layout: Layout, predictor: Predictor) -> str:
    """Tells a parameter's value on a row from its population value, which has its bare name."""
    name = predictor.name
    varies = len(predictor.terms) > 1 or predictor.body or layout.spec.varying(name)
    has_namesake = () in predictor.terms and predictor.intercept_name == name
    return f"{name}[row]" if varies and has_namesake else name


def _race(race: Component, outcome: Outcome) -> list[ex.Expr]:
    """Each racer under its level, and then the non-decision time."""
    racers = [_component(racer, outcome) for racer in race.parts]
    if len(racers) == len(outcome.decision_levels):
        pairs = zip(outcome.decision_levels, racers, strict=True)
        racers = [_named(label(level), racer) for level, racer in pairs]
    return [*racers, _named("ndt", race.arguments["ndt"])]


def _component(component: Component, outcome: Outcome) -> ex.Expr:
    own = component.family.written
    first, *others = (own.given if own else component.arguments).items()
    shares = first[1].children[0] if isinstance(first[1], ex.Probabilities) else None
    listed = shares.children[1:] if type(shares) is ex.Pick else [first[1]]
    arguments = [*listed, *(_named(name, value) for name, value in others)]
    arguments = _race(component, outcome) if component.family.racers else arguments
    arguments += [_named(name, outcome.additions[name]) for name in component.family.needs]
    if outcome.among and (component.family.racers or not outcome.decision):
        arguments.append(_named("among", ex.call("c", *outcome.among.offers)))
    arguments += [ex.Estimate(component.cutpoint_name)] if component.cutpoints else []
    family = component.family
    if own and family.support.is_discrete:
        arguments.append(_named("discrete", ex.Estimate("true")))
    return ex.call(f"{family.name}_{family.latent}" if family.latent else family.name, *arguments)


def _markov(chain: Chain) -> ex.Expr:
    def shown(shares: Shares, own: int) -> ex.Expr:
        return shares.entries[own] if len(shares.entries) == 2 else ex.call("c", *shares.entries)

    start = [_named("start", shown(chain.start, 0))] if chain.start else []
    return ex.call(
        "markov", *(shown(shares, own) for own, shares in enumerate(chain.moves)), *start
    )


def _outcome(outcome: Outcome) -> Equation:
    parts = [_component(component, outcome) for component in outcome.components]
    weights = [_markov(outcome.chain)] if outcome.chain else outcome.mixing[0]
    remarks = ["the task: simulated, and never scored"] if outcome.is_task else []
    for expr in (outcome.response, outcome.additions.get("dec")):
        if isinstance(expr, ex.Coded) and expr.name == "binary":
            zero, one = map(label, expr.levels)
            remarks.append(f"{written(expr)} is 1 for {one} and 0 for {zero}")
        elif isinstance(expr, ex.Coded) and expr.name != "decision":
            sign = " < " if outcome.family.support.kind == "ordinal" else ", "
            remarks.append(f"levels {sign.join(map(label, expr.levels))}")
    words = {
        "cens": "censored by",
        "lb": "truncated below at",
        "ub": "truncated above at",
        "weights": "weighted by",
    }
    remarks += [
        f"{words[key]} {written(expr)}" for key, expr in outcome.additions.items() if key in words
    ]
    if subset := outcome.additions.get("subset"):
        remarks.append(f"on the rows with {written(subset.children[0])}")
    remarks += [f"once for each {outcome.per.name}"] if outcome.per else []
    remarks += [f"one family for each {outcome.by.name}"] if outcome.by else []
    if outcome.chain and not outcome.chain.start:
        remarks.append("each sequence starts from the stationary distribution")
    right = ex.call("mixture", *weights, *parts) if weights else parts[0]
    remarks += ["missing values are estimated"] if outcome.latent else []
    return Equation(outcome.latent or outcome.response, "~", right, "; ".join(remarks))


def _times(
    layout: Layout, predictor: str, term: Term, names: Sequence[str], lookup: str
) -> list[ex.Expr]:
    """Coefficients times their columns. Those of a factor or a basis are written as one lookup."""
    shapes, data = layout.shapes(predictor, term), data_factors(term)
    numbers = [factor.expr for factor in data if factor.is_number]
    if not names:
        return []
    if is_one_column(term):
        return [algebra.multiply(ex.Estimate(names[0]), *shapes, *numbers)]
    if not shapes:
        return [algebra.multiply(ex.Estimate(lookup), *numbers)]
    columns = zip(names, shapes, layout.column_labels(predictor, data), strict=True)
    return [algebra.multiply(ex.Estimate(b), shape, ex.Estimate(x)) for b, shape, x in columns]


def _lookup(predictor: Predictor, term: Term) -> str:
    """soa:block[block]."""
    by = ":".join(factor.data_name for factor in term if not factor.is_number)
    return f"{predictor.prefix}{term_text(term)}[{by}]"


def _predictor(layout: Layout, predictor: Predictor) -> list[Equation]:
    name = predictor.name
    parts = [predictor.body] if predictor.body else []
    for term in predictor.terms:
        lookup = f"b_{_lookup(predictor, term)}"
        parts += _times(layout, name, term, layout.coefficients[name, term], lookup)
    parts += layout.addends(name)
    deviations: dict[tuple[Group, Term], list[str]] = {}
    for effect, _ in layout.effects_on(name):
        own = deviations.setdefault((effect.group, effect.term), [])
        own.append(f"{deviations_name(effect.group)}[{effect.label}]")
    for (group, term), names in deviations.items():
        lookup = f"{deviations_name(group)}[{_lookup(predictor, term)}]"
        parts += _times(layout, name, term, names, lookup)
    value = algebra.add(*parts)
    if value == ex.Estimate(name):
        return []
    if predictor.peers[1:]:
        return [Equation(ex.call(predictor.link, ex.Estimate(name)), "=", value)]
    if not predictor.is_outcome:
        value = LINKS[predictor.link].natural(value)
        value = algebra.multiply(predictor.scale, value) if predictor.scale else value
    return [Equation(ex.Estimate(_row_name(layout, predictor)), "=", value)]
