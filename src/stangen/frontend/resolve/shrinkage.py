"""Reads the options of `horseshoe()` and `R2D2()`."""

from dataclasses import fields
from typing import Any

from stangen.errors import StangenError
from stangen.frontend.resolve import literals
from stangen.frontend.syntax import tree
from stangen.ir import limits
from stangen.ir.shrinkage import Shrinkage
from stangen.library.priors import argument_range
from stangen.library.shrinkage import SHRINKAGE

_EXTREME = 1e100
"""An option's square, and the inverse of that, must be finite."""


def read_shrinkage(call: tree.Call) -> Shrinkage:
    kind = SHRINKAGE[call.function]
    defaults = {f.name: f.default for f in sorted(fields(kind), key=lambda f: bool(f.kw_only))}
    literals.check_call(call, 0, len(defaults), f"{call.function}()", defaults)
    options: dict[str, Any] = {}
    for name, node in literals.by_name(call, list(defaults)).items():
        if isinstance(defaults[name], bool):
            options[name] = literals.truth(node, name)
        elif isinstance(defaults[name], tuple) and tree.is_call(node, "c"):
            literals.check_call(node, 1, limits.TERMS, f"{name}=c(...), with its entries")
            options[name] = tuple(_number(entry, name) for entry in node.arguments)
        elif isinstance(defaults[name], tuple):
            options[name] = (_number(node, name),)
        else:
            options[name] = _number(node, name)
    if options.keys() >= {"par_ratio", "scale_global"}:
        cause = "par_ratio sets scale_global, to par_ratio/sqrt(rows)."
        raise StangenError(cause, call.keywords.get("par_ratio", call).span, "Give one of them.")
    return kind(**options)


def _number(node: tree.Node, name: str) -> float:
    value = literals.number(node, name)
    lower, upper, words = argument_range(name.partition("_")[0])
    if not max(lower, 1 / _EXTREME) < value < min(upper, _EXTREME):
        fix = f"Give a number of ordinary size that is {words}."
        raise StangenError(f"{name} cannot be {node.text}.", node.span, fix)
    return value
