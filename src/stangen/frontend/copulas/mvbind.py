"""brms's spellings for several outcomes: `mvbind(a, b) ~ x` and `set_rescor()`."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from stangen.errors import StangenError, listing
from stangen.frontend.copulas.margins import read_copula
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir.outcomes import Outcome
from stangen.library.families import FAMILIES

_INDEPENDENT = "For independent residuals, add the line:\n  set_rescor(FALSE)"


def shared_parameters(
    lines: list[tree.Tilde], parameters: Collection[str]
) -> Iterator[StangenError]:
    """A name is one parameter wherever it stands, though mvbind() promises each outcome its own."""
    for span in dict.fromkeys(line.span for line in lines):
        first, *others = (line for line in lines if line.span == span)
        nodes = [n for n in first.right.walk() if isinstance(n, tree.Name) and n.name in parameters]
        if not (others and nodes):
            continue
        names = list(dict.fromkeys(node.name for node in nodes))
        pattern = re.compile(rf"(?<![\w.])({'|'.join(map(re.escape, names))})(?![\w.(])")
        family = f" | {first.additions.text}" if first.additions else ""
        family = family or ("" if tree.is_call(first.right, *FAMILIES) else " | gaussian")
        lefts = [f"\n  {line.targets[0].text}{family} ~ " for line in (first, *others)]
        right = first.right.text
        own = "".join(left + pattern.sub(rf"\g<1>{k}", right) for k, left in enumerate(lefts, 1))
        yield StangenError(
            f"The outcomes of mvbind() would share {listing(map(repr, names))}, where each has "
            "its own coefficients.",
            nodes[0].span,
            f"Write a line for each. To keep them apart:{own}\n"
            f"To share:{''.join(left + right for left in lefts)}\n"
            "For correlated residuals, add set_rescor(TRUE).",
        )


def residual_correlation(
    lines: list[tree.Tilde], outcomes: tuple[Outcome, ...], setting: tree.Call | None
) -> tuple[tuple[str, ...], list[str]]:
    """The outcomes that brms would correlate, and a note if the text leaves that unsaid."""
    pairs = [pair for pair in zip(lines, outcomes, strict=True) if not pair[1].is_task]
    if setting:
        literals.check_call(setting, 1, 1, "set_rescor(TRUE) or set_rescor(FALSE)")
        if not literals.truth(setting.arguments[0], "rescor"):
            return (), []
    else:
        entries = Counter(line.span for line in lines)
        pairs = [(line, outcome) for line, outcome in pairs if entries[line.span] > 1]
        if not pairs:
            return (), []
    span, joined = (setting or pairs[0][0]).span, [outcome for _, outcome in pairs]
    names = [outcome.name for outcome in joined]
    families = [c.family for outcome in joined for c in outcome.components]
    copula = f"copula({', '.join(names)})"
    if len(families) > len(joined) or any(f is not FAMILIES["gaussian"] for f in families):
        # brms has a multivariate t for student outcomes, which no Gaussian copula is.
        if setting or all(family.has_residuals for family in families):
            raise StangenError(
                "Only gaussian outcomes have brms's residual correlation here.",
                span,
                f"A Gaussian copula joins other families:\n  {copula}\n{_INDEPENDENT}",
            )
        return (), [f"{listing(names)} have independent residuals. To join them, add {copula}."]
    if outcome := next((o for o in joined if o.latent), None):
        raise StangenError(
            "mi() does not go with correlated residuals.", outcome.span, _INDEPENDENT
        )
    if outcome := next((o for o in joined if o.additions.keys() & {"lb", "ub"}), None):
        raise StangenError(
            "Correlated residuals with trunc() would be a truncated multivariate normal, which "
            "stangen lacks.",
            outcome.span,
            f"To truncate each outcome and then join them, add:\n  {copula}\n{_INDEPENDENT}",
        )
    margins = tuple(tree.Name(outcome.span, outcome.name) for outcome in joined)
    try:
        found = read_copula(tree.Call(span, "copula", margins, {}), outcomes)
    except StangenError as error:
        raise StangenError(error.cause, error.span, _INDEPENDENT) from None
    note = f"The residuals of {listing(names)} correlate, unless you add set_rescor(FALSE)."
    return found, [] if setting else [note]
