"""Optional generated quantities, for people who take the program elsewhere."""

from stangen.errors import StangenError, suggestion
from stangen.ir.offers import Among
from stangen.stan.copula.correlations import write_roots
from stangen.stan.copula.term import copula_lines
from stangen.stan.likelihood.chains import chain_log_lik
from stangen.stan.likelihood.margins import Margin
from stangen.stan.likelihood.outcomes import added_lines, pieces
from stangen.stan.tree import Assign, Braces, Declare, For, Statement

QUANTITIES = ("log_lik", "y_rep")


def check_quantities(names: tuple[str, ...]) -> None:
    for name in names:
        if name not in QUANTITIES:
            fix = suggestion(name, QUANTITIES, "choices")
            raise StangenError(f"The program cannot generate '{name}'.", fix=fix)


def write_quantities(margins: list[Margin], factor: str | None) -> None:
    inputs = margins[0].inputs
    lines = _log_lik_lines(margins, factor) if "log_lik" in inputs.plan.options.generate else []
    lines += _y_rep_lines(margins) if "y_rep" in inputs.plan.options.generate else []
    inputs.program.add("generated_quantities", Braces([*margins[0].lowering.lines, *lines]))


def _log_lik_lines(margins: list[Margin], factor: str | None) -> list[Statement]:
    """Declares log_lik, and gives the statements that fill it."""
    inputs = margins[0].inputs
    lines: list[Statement] = []
    name, joined = inputs.names.named("log_lik"), inputs.spec.copula
    for margin in (margin for margin in margins if margin.outcome.name not in joined):
        if margin.outcome.by:
            cause = "A mixture by group has no log_lik for single rows."
            raise StangenError(cause, margin.outcome.span, "Use fit.loo(by=...) after sampling.")
        if margin.outcome.chain:
            lines += chain_log_lik(margin, name)
            continue
        lines += added_lines(margin, pieces(margin), name)
    if joined:
        by_name = {margin.outcome.name: margin for margin in margins}
        roots = factor or write_roots(margins[0].lowering)
        lines += copula_lines([by_name[name] for name in joined], roots, name)
    declaration = Declare("vector[N]", name, "rep_vector(0, N)", remark="each row's log-likelihood")
    inputs.program.add("generated_quantities", declaration)
    return lines


def _y_rep_lines(margins: list[Margin]) -> list[Statement]:
    """Each outcome is drawn given the observed history, and the row's other observed outcomes."""
    lines: list[Statement] = []
    for margin in margins:
        outcome, subset = margin.outcome, margin.scored()
        is_simple = len(outcome.components) == 1 and not outcome.additions.keys() & {"lb", "ub"}
        if outcome.response.dims:
            fix = 'Leave out y_rep: fit.predict(kind="response") gives it after sampling.'
            cause = "The program cannot draw y_rep for an outcome of several columns."
            raise StangenError(cause, outcome.span, fix)
        if not (is_simple and outcome.family.stan.has_rng) or margin.inputs.spec.copula:
            raise StangenError(
                "The program cannot draw y_rep for a copula, a mixture, truncation, wiener, wald, "
                "lba, a race or custom.",
                outcome.span,
                'Leave out y_rep: fit.predict(kind="response") gives it after sampling.',
            )
        name = margin.inputs.names.named("y_rep" if len(margins) == 1 else f"y_rep_{outcome.name}")
        is_discrete = outcome.family.support.is_discrete
        kind = f"array[{subset.size}] int" if is_discrete else f"vector[{subset.size}]"
        declaration = Declare(kind, name, remark="a new outcome for each scored row")
        margin.inputs.program.add("generated_quantities", declaration)
        arguments = ", ".join(margin.arguments(outcome.components[0], subset))
        lines.append(Assign(name, f"{outcome.family.stan.stem}_draws_rng({arguments})"))
        if outcome.among:
            lines.append(_offers_to_levels(margin, outcome.among, name))
    return lines


def _offers_to_levels(margin: Margin, among: Among, name: str) -> Statement:
    subset, meaning = margin.scored(), "the level of an offer, numbered from 1"
    *others, value = (
        f"{margin.inputs.observed(number, f'offer_{slot}', meaning, subset, bounds='')}[n]"
        for slot, number in enumerate(among.numbers, 1)
    )
    tests = "".join(f"{name}[n] == {slot} ? {level} : " for slot, level in enumerate(others, 1))
    return For("n", f"1:{subset.size}", [Assign(f"{name}[n]", tests + value)])
