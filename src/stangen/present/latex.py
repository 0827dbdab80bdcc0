"""A model's equations and priors as LaTeX."""

import re

from stangen.compiler import Compiled
from stangen.ir import expressions as ex
from stangen.ir.writing import (
    ATOM,
    PRECEDENCE,
    is_negated,
    label,
    left_precedence,
    precedence,
    written,
)
from stangen.present.describing import prior_lines
from stangen.present.equations import equations

_GREEK = re.compile(
    "(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau"
    "|upsilon|phi|chi|psi|omega|Phi)([0-9]*)"
)
_SIGNS = {"*": r"\cdot", "==": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq", "and": r"\land"}
_SIGNS |= {"or": r"\lor", "~": r"\sim", "->": r"\leftarrow", "negate": "-", "not": r"\lnot"}
_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def to_latex(compiled: Compiled) -> str:
    lines = [
        f"{_math(e.left)} &{_SIGNS.get(e.relation, e.relation)} {_math(e.right)}"
        + (f" && {_words(e.remark)}" if e.remark else "")
        for e in equations(compiled.layout)
    ]
    lines += [rf"{_name(name)} &\sim {_words(prior)}" for name, prior, _ in prior_lines(compiled)]
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _words(text: str) -> str:
    escaped = re.sub(r"[\\~^#$%&_{}]", lambda sign: _ESCAPES.get(sign[0], f"\\{sign[0]}"), text)
    return rf"\text{{{' '.join(escaped.split())}}}"


def _name(name: str) -> str:
    if greek := _GREEK.fullmatch(name):
        return f"\\{greek[1]}" + (f"_{{{greek[2]}}}" if greek[2] else "")
    if name.endswith("[row]"):
        return f"{{{_name(name.removesuffix('[row]'))}}}_i"
    if indexed := re.fullmatch(r"(b|r|sd|cor)_(.+)|(mu)\[(.+)\]", name):
        return f"{_name(indexed[1] or indexed[3])}_{{{_words(indexed[2] or indexed[4])}}}"
    return name if re.fullmatch("[A-Za-z]", name) else _words(name)


def _math(expr: ex.Expr, at_least: int = 0) -> str:
    text = _unbracketed(expr)
    return rf"\left({text}\right)" if precedence(expr) < at_least else text


def _unbracketed(expr: ex.Expr) -> str:
    if isinstance(expr, ex.Number):
        return label(expr.value)
    if not isinstance(expr, ex.Call):
        return _name(expr.name if isinstance(expr, ex.Column) else written(expr))
    name, (first, *rest), level = expr.name, expr.arguments, PRECEDENCE.get(expr.name, ATOM)
    if name == "=":
        return " = ".join(dict.fromkeys(map(_math, expr.arguments)))
    if name == "/":
        return rf"\frac{{{_math(first)}}}{{{_math(rest[0])}}}"
    if name == "^":
        return f"{{{_math(first, ATOM)}}}^{{{_math(rest[0])}}}"
    if name not in PRECEDENCE:
        function = _name(name) if name == "Phi" else _words(name)
        return rf"{function}\left({', '.join(map(_math, expr.arguments))}\right)"
    sign = _SIGNS.get(name, name)
    if not rest:
        return f"{sign} {_math(first, level)}"
    return _math(first, left_precedence(expr)) + "".join(
        f" - {_math(term.children[0], level + 1)}"
        if name == "+" and is_negated(term)
        else f" {sign} {_math(term, level + 1)}"
        for term in rest
    )
