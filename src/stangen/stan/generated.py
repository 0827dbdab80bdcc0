"""Optional generated quantities, for people who take the program elsewhere."""

from stangen.errors import StangenError, suggestion
from stangen.stan.copula import copula_lines
from stangen.stan.likelihood import pieces, row_weights
from stangen.stan.margins import Margin

QUANTITIES = ("log_lik", "y_rep")


def check_quantities(names: tuple[str, ...]) -> None:
    for name in names:
        if name not in QUANTITIES:
            raise StangenError(
                f"The program cannot generate '{name}'.",
                fix=suggestion(name, QUANTITIES, "choices"),
            )


def log_lik_lines(margins: list[Margin], factor: str | None) -> tuple[list[str], list[str]]:
    """The declaration, and the statements that fill it."""
    inputs, lines = margins[0].inputs, []
    name, joined = inputs.names.named("log_lik"), inputs.spec.copula
    for margin in (margin for margin in margins if margin.outcome.name not in joined):
        if margin.outcome.by:
            cause = "A mixture by group has no log_lik for single rows."
            raise StangenError(cause, margin.outcome.span, "Use fit.loo(by=...) after sampling.")
        for piece in pieces(margin):
            weights, rows = row_weights(margin, piece.frame), piece.frame.index
            value = f"{weights} .* {piece.code}" if weights else piece.code
            lines.append(f"{name}{f'[{rows}]' if rows else ''} {piece.sign}= {value};")
    if factor:
        by_name = {margin.outcome.name: margin for margin in margins}
        lines += copula_lines([by_name[name] for name in joined], factor, name)
    return [f"vector[N] {name} = rep_vector(0, N);  // each row's log-likelihood"], lines


def y_rep_lines(margins: list[Margin]) -> tuple[list[str], list[str]]:
    """Each outcome is drawn given the observed history, and the row's other observed outcomes."""
    declarations, lines = [], []
    for margin in margins:
        outcome, frame = margin.outcome, margin.scored()
        is_simple = len(outcome.components) == 1 and not outcome.additions.keys() & {"lb", "ub"}
        if not (is_simple and outcome.family.stan.has_rng) or margin.inputs.spec.copula:
            raise StangenError(
                "The program cannot draw y_rep for a copula, a mixture, truncation or wiener.",
                outcome.span,
                'Leave out y_rep: fit.predict(kind="response") gives it after sampling.',
            )
        name = margin.inputs.names.named("y_rep" if len(margins) == 1 else f"y_rep_{outcome.name}")
        kind = (
            f"array[{frame.size}] int"
            if outcome.family.support.is_discrete
            else f"vector[{frame.size}]"
        )
        declarations.append(f"{kind} {name};  // a new outcome for each scored row")
        arguments = ", ".join(margin.arguments(outcome.components[0], frame))
        lines.append(f"{name} = {outcome.family.stan.stem}_draws_rng({arguments});")
    return declarations, lines
