"""Tidies the token stream, so that the grammar need not know about line breaks or context."""

from collections.abc import Iterator

from lark import Token
from lark.lark import PostLex

from stangen.frontend.syntax.tree import COMPARISONS

_WORDS = {"and": "AND", "or": "OR", "not": "NOT", "else": "_ELSE"}
_OPENERS = {"state": "_STATE", "params": "_PARAMS", "sequence": "_SEQUENCE"}
_SIGNS = ("+", "-", "*", "/", "^", "**", ":", "~", "=", "|", "||", ",", "->", "&", "&&")
_JOINERS = frozenset([*_SIGNS, *COMPARISONS, "and", "or", "else"])
"""A line that starts or ends with one of these is joined to its neighbour."""
_DEPTH = {"(": 1, "[": 1, ")": -1, "]": -1}


class Tidy(PostLex):
    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        for statement in _statements(list(stream)):
            yield from _with_patterns(_with_keywords(statement))


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """Each statement's tokens, through the one that ends it."""
    statement: list[Token] = []
    depth, pending = 0, None
    for place, token in enumerate(tokens):
        if token == "\n":
            pending = pending or token
            continue
        if pending and statement and depth <= 0 and not _joins(statement[-1], tokens, place):
            yield [*statement, pending]
            statement, depth = [], 0
        pending = None
        statement.append(token)
        depth += _DEPTH.get(token, 0)
        if token == ";":
            yield statement
            statement, depth = [], 0
    if statement and pending:
        yield [*statement, pending]


def _joins(before: Token, tokens: list[Token], place: int) -> bool:
    """Whether the line that starts at tokens[place] goes on from the one before."""
    if before in _JOINERS or before in ("not", "!"):
        return True
    if tokens[place] in ("*", "-"):
        # A pattern may start with one, and an outcome (-1/rt) with the other.
        ahead = (tokens[later] for later in range(place, len(tokens)))
        return next(token for token in ahead if token in ("~", ";", "\n")) != "~"
    return tokens[place] in _JOINERS


def _with_keywords(tokens: list[Token]) -> list[Token]:
    tokens = [token.update(_WORDS[token]) if token in _WORDS else token for token in tokens]
    if tokens[0] in _OPENERS and tokens[1].type in ("NAME", "BACKTICKED"):
        tokens[0] = tokens[0].update(_OPENERS[tokens[0]])
    return tokens


def _with_patterns(tokens: list[Token]) -> list[Token]:
    if "~" not in tokens:
        return tokens
    tilde = next(place for place, token in enumerate(tokens) if token == "~")
    merged: list[Token] = []
    target: list[Token] = []
    depth = 0
    for token in tokens[: tilde + 1]:
        depth += _DEPTH.get(token, 0)
        if depth == 0 and token in (",", "~"):
            merged += [*_as_pattern(target), token]
            target = []
        else:
            target.append(token)
    return merged + target + tokens[tilde + 1 :]


def _as_pattern(target: list[Token]) -> list[Token]:
    """One PATTERN for `sd_*`. A product with a number, `1000*rt`, stays a product."""
    text = "".join(target)
    if (
        "*" not in target
        or any(token.type not in ("NAME", "STAR", "COLON") for token in target)
        or (target[-1].end_pos or 0) - (target[0].start_pos or 0) != len(text)
    ):
        return target
    pattern = target[0].update("PATTERN", text)
    pattern.end_pos = target[-1].end_pos
    return [pattern]
