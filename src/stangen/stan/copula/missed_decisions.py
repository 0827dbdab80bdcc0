"""A copula's rows whose time is censored, and whose decision is therefore unknown.

Each decision gives the time's limits other scores, so the copula's term is averaged over them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stangen.ir import expressions as ex
from stangen.ir.margins import MarginRows, as_number
from stangen.stan.copula.tails import NOTHING, Tails
from stangen.stan.inputs import RowSubset
from stangen.stan.likelihood.margins import Margin
from stangen.stan.tree import Assign, Braces, Comment, Declare, Statement


@dataclass(frozen=True)
class _Option:
    """What could have happened, as Stan text for those rows."""

    meaning: str
    lines: list[Statement]
    log_share: str
    low: str
    high: str
    ruled_out: str = ""
    """Added to its term, where the record shows that it did not."""


def missed_rows(margin: Margin) -> RowSubset | None:
    if not margin.outcome.can_be_missed:
        return None
    meaning = f"rows on which {margin.outcome.name} is censored"
    return margin.subset("missed", meaning, as_number(MarginRows(margin.outcome).is_censored))


def averaged_terms(
    margin: Margin, place: int, scores: tuple[str, str], terms: str, call: Callable[..., str]
) -> list[Statement]:
    """Fills the vector `terms` by the copula's `call`, which takes the low and the high scores."""
    inputs, missed = margin.inputs, missed_rows(margin)
    assert missed
    hints = ("log_joint", "log_total", "log_option", "own_low", "own_high", "term_change")
    joint, total, share, low, high, change = map(inputs.names.named, hints)
    none = f"rep_vector(-{NOTHING}, {missed.size})"
    lines: list[Statement] = [
        Comment(f"Where {margin.outcome.name} is censored, any decision could have come."),
        Comment(f"Each block adds one, by its probability. -{NOTHING} stands for the log of 0."),
        *(Declare(f"vector[{missed.size}]", name, none) for name in (joint, total, share)),
    ]
    for option in _options(margin, missed):
        copies = zip((low, high), scores, strict=True)
        weighed = f"{share}{option.ruled_out} + {missed.of(terms)}"
        body = [
            *(Declare("array[N_margins] vector[N]", own, name) for own, name in copies),
            *missed.unless_empty(
                *option.lines,
                Assign(share, option.log_share),
                inputs.fill(low, missed, option.low, str(place)),
                inputs.fill(high, missed, option.high, str(place)),
            ),
            Assign(terms, call(low, high)),
            *missed.unless_empty(
                Assign(joint, f"log_sum_exp({joint}, {weighed})"),
                Assign(total, f"log_sum_exp({total}, {share})"),
            ),
        ]
        lines.append(Braces(body, remark=option.meaning))
    return lines + missed.unless_empty(
        Declare("vector[N]", change, "rep_vector(0, N)"),
        inputs.fill(change, missed, f"{joint} - {total} - {missed.of(terms)}"),
        Assign(terms, change, "+="),
    )


def _options(margin: Margin, missed: RowSubset) -> Iterator[_Option]:
    rows, plain = MarginRows(margin.outcome), Tails(margin, missed)
    has_low, has_high = plain.flags(rows.has_low, "has_low"), plain.flags(rows.has_high, "has_high")
    decisions = rows.decisions()
    for place, (decision, is_offered) in enumerate(decisions, 1):
        tails = Tails(margin, missed, decision)
        at_low = at_high = tails.at(margin.observed(missed))
        if rows.high != rows.low:
            end = ex.call("ifelse", as_number(rows.has_high), rows.high, rows.low)
            at_high = tails.at(margin.observed(missed, end, "end"), "end_tails")
        share = f"log_sum_exp({at_low}[1], {at_low}[2])"
        if not isinstance(is_offered, ex.Number):
            share += f" - {NOTHING} * (1 - {tails.flags(is_offered, 'has_offer')})"
        low, high = f"score_of_tails({at_low})", f"score_of_tails({at_high})"
        meaning = f"decision {place} of {len(decisions)}"
        yield _Option(meaning, tails.lines, share, f"{has_low} .* {low}", f"{has_high} .* {high}")
    if never := plain.log_never():
        meaning = "no decision would ever have come, whatever the score"
        ruled_out = f" - {NOTHING} * {has_high}"
        yield _Option(meaning, [], never, f"-100 * {has_low}", f"100 * {has_high}", ruled_out)
