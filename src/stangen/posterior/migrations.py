"""Brings the record of a fit saved in an earlier format up to the present one.

Where a text would now mean another model, it is respelled to say what it meant then.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from stangen.errors import Span
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.syntax import tree

Json = dict[str, Any]

_COMPARISONS = (" == ", " != ", " <= ", " >= ", " < ", " > ")
_SEPARATORS = (" and ", " or ", "not ", ", ")
_KEY_TOKEN = re.compile("|".join([r'"[^"]*"', "`[^`]*`", *_COMPARISONS, *_SEPARATORS, "(?s:.)"]))


def from_format_1(record: Json) -> Json:
    """The same fit's record in format 2."""
    model, encoding = record["model"], record["encoding"]
    source = Source(model["text"], model["family"], model["priors"])
    source = replace(source, text=_with_ndt_ceilings(source, record["reading"]["links"]))
    encoding = encoding | {
        part: {_with_comparisons_bracketed(key): value for key, value in encoding[part].items()}
        for part in ("levels", "constants")
    }
    return record | {
        "model": model | {"text": _with_rescaling(source)},
        "encoding": encoding,
        "sampler": record["sampler"] | {"unmixed_modes": ""},
    }


def from_format_2(record: Json) -> Json:
    """The same fit's record in format 3. Every earlier fit was optimized."""
    return record | {"model": record["model"] | {"optimize": True}}


def _with_ndt_ceilings(source: Source, links: dict[str, str]) -> str:
    """In format 1, a non-decision time that varied was a share of the fastest response."""
    statements = read_statements(source)[0]
    targets = [node for formula in statements.formulas for node in formula.targets]
    in_priors = [*statements.linked, *(node for p in statements.priors for node in p.targets)]
    has_written_link = {
        part.name
        for node in [*targets, *in_priors]
        if isinstance(node, tree.Call)
        for part in node.walk()
        if isinstance(part, tree.Name)
    }
    spellings = {
        name: f"logit({name}/fastest())"
        for name, link in links.items()
        if link == "logit" and re.match(r"ndt\d*(_|$)", name) and name not in has_written_link
    }
    in_formulas = {node.text: node.span for node in targets if node.text in spellings}
    text = _replaced(source.text, ((span, spellings[name]) for name, span in in_formulas.items()))
    only_in_bars = [f"{left} ~ 1" for name, left in spellings.items() if name not in in_formulas]
    return "\n".join([text, *only_in_bars])


def _with_rescaling(source: Source) -> str:
    """In format 1, whatever was given to categorical() was rescaled to add up to 1."""
    statements = read_statements(source)[0]

    def is_softmax(node: tree.Node) -> bool:
        definition = statements.definitions.get(node.text)
        return is_softmax(definition.body) if definition else tree.is_call(node, "softmax")

    calls = (node for outcome in statements.outcomes for node in outcome.right.walk())
    arguments = (node.children[0] for node in calls if tree.is_call(node, "categorical"))
    given = [node.span for node in arguments if not is_softmax(node)]
    changes = ((span, f"softmax(log({span.source[span.start : span.end]}))") for span in given)
    return _replaced(source.text, changes)


def _with_comparisons_bracketed(key: str) -> str:
    """Format 1 wrote the expression in a key as `a > b == c`, for `(a > b) == c`."""
    # For each open bracket or operand: where it starts in the result, and if it has a comparison.
    open_parts, result = [(0, False)], ""
    for token in _KEY_TOKEN.findall(key):
        if token in _COMPARISONS:
            start, has_comparison = open_parts.pop()
            if has_comparison:
                result = f"{result[:start]}({result[start:]})"
            open_parts.append((start, True))
        result += token
        if token in (")", "]", *_SEPARATORS) and len(open_parts) > 1:
            open_parts.pop()
        if token in ("(", "[", *_SEPARATORS):
            open_parts.append((len(result), False))
    return result


def _replaced(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    last_first = sorted(changes, key=lambda change: -change[0].start)
    if last_first:
        # Spans count in the parser's own copy, whose line ends and accents are normalized.
        text = last_first[0][0].source.removesuffix("\n")
    for span, new in last_first:
        text = text[: span.start] + new + text[span.end :]
    return text
