"""Words a syntax error in the user's terms, and recognizes other tools' spellings."""

import re

from stangen.errors import Span, StangenError
from stangen.frontend.syntax.tree import COMPARISONS

_OTHER_TOOLS = (
    (
        r"\b(?:bf|brmsformula|mvbf|lf|nlf)\s*\(",
        "stangen has no bf(): a model is plain lines.",
        "Write each formula on a line of its own, for example:\n  y ~ x\n  sigma ~ x",
    ),
    (
        r"\bnl\s*=\s*(?:TRUE|True|true|T)\b",
        "stangen has no nl=TRUE: a formula that holds a parameter is read as arithmetic.",
        "Leave it out, and give each parameter a prior or a formula:\n"
        "  y ~ a*exp(b*x)\n  a, b ~ normal(MEAN, SD)",
    ),
    (
        r"\bfamily\s*=",
        "The family stands on the left of '~', after a bar.",
        "Write, for example:\n  y | poisson ~ x",
    ),
    (r"<-", "A definition is written with '='.", "Write, for example:\n  p = inv_logit(a + b*x)"),
    (r"%in%", "stangen has no %in%.", 'Nest terms with a/b, or compare: x == "a" or x == "b".'),
    (r"~\s*\.(?![0-9])", "stangen has no '.' for all other columns.", "List the columns."),
    (r"\bT\s*\[[^\]]*,\s*\]", "stangen has no T[,].", "Write normal(0, 1, lower=0)."),
    (
        r"^\s*(?:log|logit|probit|softplus)\s*\([^()~]*\)\s*=(?!=)",
        "A definition has a plain name on its left.",
        "For a formula under a link, write '~':\n  logit(p) ~ bias + beta*x",
    ),
)
KEEPING_PRIORS = "To keep a model's default priors, use model.with_data(data, keep_priors=True)."
_PRINTED_REMARKS = (
    (
        r", at the predictors\b",
        "This is a printout's remark. Without it, the prior is for the predictors at zero.",
        "For an intercept at their means, write Intercept ~ ..., or Intercept_sigma ~ ... for "
        f"that of sigma's formula. A slope has no such spelling.\n{KEEPING_PRIORS}",
    ),
    (
        r"(?<=\)), from \S+ (?:up\b|to \S+)",
        "This is a printout's remark on the parameter's range.",
        "Write the bounds as arguments, for example:\n  sigma ~ student_t(3, 0, 2.5, lower=0)",
    ),
    (
        r"(?<=\)), (?:on the simplex|with \S+ \+/-).*",
        "This is a printout's remark on a limit that the model itself sets.",
        "Leave it out.",
    ),
    (
        r"(?<=\s)\((?:default|written)\)\s*$",
        "This is a printout's remark on where the prior came from.",
        "Leave it out.",
    ),
)
_TYPESET = {
    **dict.fromkeys("\u201c\u201d\u2018\u2019", '"'),
    **dict.fromkeys("\u2212\u2013\u2014", "-"),
    **dict.fromkeys("\u00d7\u00b7\u2217", "*"),
    **dict.fromkeys("\u223c\u02dc", "~"),
    "\u2192": "->",
    "\u2264": "<=",
    "\u2265": ">=",
}
_CLOSERS = {"(": ")", "[": "]"}


def explain(text: str, start: int, end: int) -> StangenError:
    """The error for text that stops making sense at text[start:end]."""
    code = _without_quotes_and_comments(text)
    first = max(code.rfind("\n", 0, start), code.rfind(";", 0, start)) + 1
    first = start - len(code[first:start].lstrip())
    last = code.replace(";", "\n").find("\n", start)
    line = code[first:last]
    for pattern, cause, fix in (*_OTHER_TOOLS, *_PRINTED_REMARKS):
        if found := re.search(pattern, line):
            return StangenError(cause, Span(text, first + found.start(), first + found.end()), fix)
    span = Span(text, start, end)
    found_text = text[start:end]
    if found_text in "`\"'":
        return StangenError("This quote is never closed.", span, f"Add the closing {found_text}.")
    if plain := _TYPESET.get(found_text):
        return StangenError(f"{found_text} is a typeset sign.", span, f"Type {plain} instead.")
    if error := _unbalanced(text, code):
        return error
    if found_text in "\n;":
        return _unfinished(Span(text, first, start), line)
    if (opener := re.match(r"\s*(params|sequence)\s+\w", line)) is not None:
        example = "a, b" if opener[1] == "params" else "trial | subject:block"
        cause = f"'{found_text}' cannot stand here."
        return StangenError(cause, span, f"Write, for example:\n  {opener[1]} {example}")
    if found_text == ",":
        return StangenError("',' cannot stand here.", span, "Join terms with '+'.")
    if found_text in ("|", "||"):
        fix = "Put a group term in brackets, (1 | subject). For a logical or, write 'or'."
        return StangenError("A bar cannot stand here.", span, fix)
    if found_text == "=":
        fix = "Compare with '=='. A definition has one name on its left: p = ..."
        return StangenError("'=' cannot stand here.", span, fix)
    if found_text in COMPARISONS and re.search("[<>]", code[first:start]):
        return StangenError("Comparisons cannot be chained.", span, "Write a < b and b < c.")
    if found_text == "~":
        fix = "Each statement has one '~', and a line of its own (or a ';' after it)."
        return StangenError("'~' cannot stand here.", span, fix)
    if re.match(r"[\w(`\"']", found_text) and re.search(r"[\w)\]`\"']\s*$", code[first:start]):
        fix = "Add an operator, such as '+' or '*'. A column with a space goes in backticks: `a b`."
        return StangenError(f"Something is missing before '{found_text}'.", span, fix)
    fix = "Check for a missing name or number. A name with such a sign in it goes in backticks."
    return StangenError(f"{found_text!r} cannot stand here.", span, fix)


def _without_quotes_and_comments(text: str) -> str:
    def blank(match: re.Match[str]) -> str:
        return (" " if match[0].startswith("#") else "_") * len(match[0])

    return re.sub(r"`[^`]+`|\"[^\"\n]*\"|'[^'\n]*'|#[^\n]*", blank, text)


def _unbalanced(text: str, code: str) -> StangenError | None:
    opened: list[int] = []
    for place, sign in enumerate(code):
        if sign in _CLOSERS:
            opened.append(place)
        elif sign in ")]" and (not opened or _CLOSERS[code[opened.pop()]] != sign):
            span = Span(text, place, place + 1)
            return StangenError(f"This '{sign}' closes nothing.", span, "Remove it, or open it.")
    if not opened:
        return None
    sign, span = code[opened[-1]], Span(text, opened[-1], opened[-1] + 1)
    return StangenError(f"This '{sign}' is never closed.", span, f"Add the '{_CLOSERS[sign]}'.")


def _unfinished(statement: Span, line: str) -> StangenError:
    at_end = Span(statement.source, statement.start + len(line.rstrip()), statement.end)
    if re.match(r"\s*state\s+\w", line) and "->" not in line:
        fix = "A state has a start and an update:\n  state q = 0 -> q + alpha*(reward - q)"
        return StangenError("This state is incomplete.", statement, fix)
    fix = "Finish it, or remove the last operator."
    return StangenError("The statement ends too early.", at_end, fix)
