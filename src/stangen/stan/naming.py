"""Names for the values that the user gave none."""

from stangen.ir import expressions as ex
from stangen.ir.writing import label, written

_WORDS = {"==": "is", "!=": "is_not", "<": "below", "<=": "at_most", ">": "above", ">=": "at_least"}
_WORDS |= {"*": "times", "/": "over", "^": "to", "+": "plus", "negate": "minus"}
_DIGITS = {"1": "one", "2": "two", "3": "three"}


def hint_for(expr: ex.Expr) -> str:
    """A name for an expression that the user gave none: logit_memory, side_is_left."""
    if isinstance(expr, ex.Call) and expr.size > 4:
        named = (p for p in ex.parts(expr) if isinstance(p, ex.Column | ex.Defined | ex.Read))
        first = next((part.name for part in named), None)
        if expr.name == "ifelse":
            return f"if_{first}" if first else "branch"
        return f"{first}_term" if first else "term"
    match expr:
        case ex.Call("+", (left, ex.Call("negate", (right,)))):
            words = [hint_for(left), "minus", hint_for(right)]
        case ex.Call(name, arguments):
            words = [hint_for(argument) for argument in arguments]
            is_infix = len(words) > 1 and name in {*_WORDS, "and", "or"}
            words.insert(1 if is_infix else 0, _WORDS.get(name, name))
        case ex.Reduce("sum", (ex.Probabilities(),)):
            return "total_probability"
        case ex.Reduce(name, (values,)):
            words = [name, hint_for(values)]
        case ex.Chosen():
            words = [hint_for(expr.whole), "of", hint_for(expr.arguments[0])]
        case ex.Pick():
            return {"options": "logits", "c": "listed"}.get(expr.name, expr.name)
        case ex.Lag():
            words = ["previous", hint_for(expr.of)]
        case ex.Read(name, indices):
            words = [name, *(hint_for(i) for i in indices if not isinstance(i, ex.Each))]
        case ex.Number(value) if value < 0:
            words = ["minus", label(-value)]
        case _:
            return written(expr)
    return "_".join([_DIGITS.get(words[0], words[0]), *words[1:]])
