"""Brings the record of a fit saved in an earlier format up to the present one.

Where a text would now mean another model, it is respelled to say what it meant then.
"""

import re
from collections.abc import Iterable
from typing import Any

from stangen.errors import Span
from stangen.resolve.source import Source, read_statements
from stangen.syntax import tree

Json = dict[str, Any]


def from_format_1(record: Json) -> Json:
    """The same fit's record in format 2."""
    model = record["model"]
    source = Source(model["text"], model["family"], model["priors"])
    text = _with_ndt_ceilings(source, record["reading"]["links"])
    return record | {"model": model | {"text": text}}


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


def _replaced(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    last_first = sorted(changes, key=lambda change: -change[0].start)
    if last_first:
        # Spans count in the parser's own copy, whose line ends and accents are normalized.
        text = last_first[0][0].source.removesuffix("\n")
    for span, new in last_first:
        text = text[: span.start] + new + text[span.end :]
    return text
