"""Parses model text. Lark's own trees go no further than this module."""

import functools
import math
import unicodedata
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from stangen.errors import Span, StangenError
from stangen.frontend.syntax import tree
from stangen.frontend.syntax.mistakes import explain
from stangen.frontend.syntax.tokens import Tidy
from stangen.ir import limits

_SPELLINGS = {"&": "and", "&&": "and", "!": "not", "**": "^"}
_SIGNS = {"-": "negate", "+": "keep"}
_LINKS = ("log", "logit", "probit", "softplus")


def parse(text: str) -> tuple[tree.Node, ...]:
    """The statements of a model."""
    if len(text) > limits.TEXT_CHARACTERS:
        raise StangenError(
            f"The model text has {len(text):,} characters; the limit is "
            f"{limits.TEXT_CHARACTERS:,}.",
            fix="Check that this is the model, and not the data.",
        )
    # The data's names and levels are composed too, so that accents match.
    source = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n") + "\n"
    try:
        parsed = _parser().parse(source)
    except UnexpectedCharacters as error:
        place = error.pos_in_stream or 0
        raise explain(source, place, place + 1) from None
    except UnexpectedToken as error:
        raise explain(source, error.token.start_pos or 0, error.token.end_pos or 0) from None
    return tuple(_build(statement, source, 0) for statement in parsed.children)


def parse_expression(text: str) -> tree.Node:
    """One expression, such as the argument of `fit.evaluate`."""
    statements = parse(text)
    if len(statements) != 1 or isinstance(statements[0], tree.STATEMENTS):
        raise StangenError(
            f"Expected one expression, not {text!r}.",
            fix="Write it as on the right of a definition. To compare, use '=='.",
        )
    return statements[0]


@functools.cache
def _parser() -> Lark:
    grammar = files("stangen.grammar").joinpath("model.lark").read_text(encoding="utf-8")
    return Lark(
        grammar,
        start="model",
        parser="lalr",
        lexer="basic",
        postlex=Tidy(),
        propagate_positions=True,
    )


def _build(node: Any, source: str, depth: int) -> Any:
    """Our node for one of Lark's. Tokens, and the gaps of optional parts, pass through."""
    if not isinstance(node, Tree):
        return node
    span = Span(source, node.meta.start_pos, node.meta.end_pos)
    if depth > limits.NESTING:
        raise StangenError(
            f"This is nested more than {limits.NESTING} levels deep.",
            span,
            "Remove needless brackets, or compute part of it as a column.",
        )
    parts = [_build(child, source, depth + 1) for child in node.children]
    return _from_rule(node.data, span, parts)


def _from_rule(rule: str, span: Span, parts: list[Any]) -> Any:
    match rule:
        case "targets" | "indices":
            return tuple(parts)
        case "keyword":
            word, value = parts
            return word[1:-1] if word.type in ("STRING", "BACKTICKED") else word, value
        case "tilde":
            return tree.Tilde(span, *parts)
        case "definition":
            return _definition(span, *parts)
        case "declaration":
            return tree.Declaration(span, tuple(parts))
        case "sequence":
            return tree.Sequence(span, *parts)
        case "state":
            name, indices, *rest = parts
            return tree.State(span, name, indices or (), *rest)
        case "name":
            backticked = parts[0].type == "BACKTICKED"
            return tree.Name(span, parts[0].strip("`"), backticked)
        case "number":
            if math.isinf(float(parts[0])):
                raise StangenError("This number is too large.", span, "The limit is about 1e308.")
            return tree.Number(span, float(parts[0]))
        case "string":
            return tree.String(span, parts[0][1:-1])
        case "pattern":
            return tree.Pattern(span)
        case "unary":
            return tree.Operation(span, _SIGNS.get(parts[0], "not"), (parts[1],))
        case "binary":
            operator = _SPELLINGS.get(parts[1], str(parts[1]))
            return tree.Operation(span, operator, (parts[0], parts[2]))
        case "sum":
            signs = [1, *(1 if sign == "+" else -1 for sign in parts[1::2])]
            return tree.Sum(span, tuple(zip(signs, parts[::2], strict=True)))
        case "brackets":
            return tree.Brackets(span, parts[0])
        case "index":
            return tree.Index(span, *parts)
        case "call":
            return _call(span, parts[0], parts[1:])
        case "shared_bar":
            return tree.Bar(span, parts[0], parts[2], True, parts[1].text)
    return tree.Bar(span, parts[0], parts[1], rule == "correlated_bar")


def _definition(span: Span, left: tree.Node, body: tree.Node) -> tree.Definition | tree.Function:
    if isinstance(left, tree.Name):
        return tree.Definition(span, left, body)
    if isinstance(left, tree.Index):
        return tree.Definition(span, left.base, body, left.indices)
    if isinstance(left, tree.Call) and left.function not in _LINKS:
        names = tuple(node for node in left.arguments if isinstance(node, tree.Name))
        if names and len(names) == len(left.children):
            return tree.Function(span, left, names, body)
        fix = "Write, for example:\n  utility(x, rho) = sign(x) * abs(x)^rho"
        raise StangenError("A function's arguments are plain names.", left.span, fix)
    place = span.source.index("=", left.span.end)
    raise explain(span.source, place, place + 1)


def _call(span: Span, function: Token, parts: list[Any]) -> tree.Call:
    arguments, keywords = [], {}
    for part in parts:
        if not isinstance(part, tuple):
            arguments.append(part)
        elif part[0] in keywords:
            raise StangenError(f"'{part[0]}' is given twice.", part[1].span, "Keep one.")
        else:
            keywords[str(part[0])] = part[1]
    return tree.Call(span, str(function), tuple(arguments), keywords)
