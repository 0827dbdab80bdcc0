"""Expressions, levels and priors, written back in the model language."""

import math
import re

from stangen.ir import expressions as ex
from stangen.ir.latents import Latent
from stangen.ir.table import Level
from stangen.ir.terms import Dot
from stangen.ir.variables import Prior

PRECEDENCE = {"or": 1, "and": 2, "not": 3, "+": 5, "*": 6, "/": 6, "negate": 7, "^": 8}
PRECEDENCE |= dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 4)
ATOM = 9


def label(level: Level) -> str:
    """A level or number as people write it: 2, not 2.0."""
    if isinstance(level, str):
        return level
    return str(int(level)) if float(level).is_integer() and abs(level) < 1e16 else str(level)


def column_text(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"


def cbind_text(columns: tuple[str, ...]) -> str:
    return f"cbind({', '.join(map(column_text, columns))})"


def dims_text(dims: ex.Dims) -> str:
    return ", ".join(dims)


def target_text(name: str) -> str:
    """A result name as the left of a prior needs it."""
    if re.fullmatch(r"[^\W\d][\w.*]*", name):
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


def precedence(expr: ex.Expr) -> int:
    if isinstance(expr, ex.Number) and expr.value < 0:
        return PRECEDENCE["negate"]
    return PRECEDENCE.get(expr.name, ATOM) if isinstance(expr, ex.Call) else ATOM


def left_precedence(operation: ex.Call) -> int:
    """What its first operand needs to go without brackets. Powers and comparisons do not chain."""
    level = PRECEDENCE[operation.name]
    return level + 1 if level in (PRECEDENCE["^"], PRECEDENCE["=="]) else level


def is_negated(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Call) and expr.name == "negate"


def written(expr: ex.Expr, at_least: int = 0) -> str:
    text = _text(expr)
    return f"({text})" if precedence(expr) < at_least else text


def _text(expr: ex.Expr) -> str:
    match expr:
        case ex.Number():
            return label(expr.value)
        case ex.Text():
            return f'"{expr.value}"'
        case ex.Column():
            return column_text(expr.name)
        case ex.Total():
            return f"({' + '.join(map(column_text, expr.columns))})"
        case ex.Pick(name="cbind"):
            return f"cbind({', '.join(map(written, expr.arguments[1:]))})"
        case Latent(error=None):
            return f"mi({column_text(expr.column)})"
        case Latent(error=ex.Expr() as error):
            per = f", gr={':'.join(map(column_text, expr.per))}" if expr.per else ""
            return f"me({column_text(expr.column)}, {written(error)}{per})"
        case ex.Position():
            return "position()"
        case ex.Belief():
            return f"the hidden state of {column_text(expr.outcome)}"
        case ex.Fastest():
            return f"fastest({', '.join(map(column_text, (expr.outcome, *expr.cells)))})"
        case ex.Linear() | ex.Defined() | ex.Estimate():
            return expr.name
        case Dot():
            return f"{expr.factor.name.removesuffix(')')}, {', '.join(expr.shown)})"
        case ex.Coded():
            return written(expr.arguments[0], ATOM)
        case ex.Probabilities():
            return written(expr.arguments[0])
        case ex.Vector():
            entries = ", ".join(map(written, expr.arguments[1:]))
            return f"c({entries})" if expr.arguments[2:] else written(expr.arguments[1], ATOM)
        case ex.Chosen():
            whole = written(expr.whole) if expr.name == "c" else expr.name
            return f"{whole}[{written(expr.arguments[0])}]"
        case ex.Pick():
            return f"({', '.join(map(written, expr.arguments[1:]))})"
        case ex.Read():
            indices = [written(i) for i in expr.arguments if not isinstance(i, ex.Each)]
            return f"{expr.name}[{', '.join(indices)}]" if indices else expr.name
        case ex.Call("ifelse", (ex.Offered(), *_)):
            return "an offer"
        case ex.Call(name="="):
            return "=".join(dict.fromkeys(map(written, expr.arguments)))
        case ex.Call() if expr.name in PRECEDENCE:
            return _operation(expr)
        case ex.Compound():
            return f"{expr.name}({', '.join(map(written, expr.arguments))})"
    return ""


def _operation(expr: ex.Call) -> str:
    level, (first, *rest) = PRECEDENCE[expr.name], expr.arguments
    if not rest:
        return ("-" if expr.name == "negate" else "not ") + written(first, level)
    text = written(first, left_precedence(expr))
    for operand in rest:
        if expr.name == "+" and is_negated(operand):
            text += f" - {written(operand.children[0], level + 1)}"
        else:
            sign = expr.name if expr.name in "*/^" else f" {expr.name} "
            text += sign + written(operand, level + 1)
    return text


def rounded(value: float) -> str:
    """A number from the data; '?' while the data that sets it is lacking."""
    return "?" if math.isnan(value) else label(float(f"{value:.4g}"))


def prior_text(prior: Prior) -> str:
    number = label if prior.source == "written" else rounded
    arguments = [written(a) if isinstance(a, ex.Expr) else number(a) for a in prior.arguments]
    bounds = (("lower", prior.lower), ("upper", prior.upper))
    arguments += [f"{side}={number(value)}" for side, value in bounds if math.isfinite(value)]
    return f"{prior.distribution}({', '.join(arguments)})"
