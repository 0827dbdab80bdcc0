"""Writes expressions with Python's operators, so that a family's formulas read as mathematics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stangen.ir.expressions import Call, Compound, Defined, Expr, Number, call


@dataclass(frozen=True, eq=False)
class Argument(Expr):
    """A value that a family's formulas are given: the outcome, a parameter or an addition."""

    name: str
    as_integers: bool = False
    """A Stan function takes it as the array of integers that the data holds."""


class Pair(Defined):
    """A named term that holds two values a row: a log CDF and a log CCDF."""


@dataclass(frozen=True, eq=False)
class Typed(Defined):
    """A named term that is not one value a row."""

    stan_type: str


class Drawn(Compound):
    """A random value from the sampler of that name. Each use of it is another draw."""


@dataclass(frozen=True)
class Symbol:
    expr: Expr

    def __add__(self, other: "Operand") -> "Symbol":
        return _applied("+", self, other)

    def __radd__(self, other: float) -> "Symbol":
        return _applied("+", other, self)

    def __sub__(self, other: "Operand") -> "Symbol":
        return self + -other

    def __rsub__(self, other: float) -> "Symbol":
        return other + -self

    def __mul__(self, other: "Operand") -> "Symbol":
        return _applied("*", self, other)

    def __rmul__(self, other: float) -> "Symbol":
        return _applied("*", other, self)

    def __truediv__(self, other: "Operand") -> "Symbol":
        return _applied("/", self, other)

    def __rtruediv__(self, other: float) -> "Symbol":
        return _applied("/", other, self)

    def __pow__(self, power: "Operand") -> "Symbol":
        return _applied("square", self) if power == 2 else _applied("^", self, power)

    def __neg__(self) -> "Symbol":
        return _applied("negate", self)

    def substituted(self, values: Mapping["Symbol", "Operand"], *, keep_names: bool) -> "Symbol":
        """With other values for some arguments. The terms that change may lose their names."""
        if self in values:
            return as_symbol(values[self])
        children = tuple(
            Symbol(child).substituted(values, keep_names=keep_names).expr
            for child in self.expr.children
        )
        if children == self.expr.children:
            return self
        if isinstance(self.expr, Defined) and not keep_names:
            return Symbol(children[0])
        return Symbol(_simplified(self.expr.with_children(children)))


Operand = Symbol | float


def as_symbol(value: Operand) -> Symbol:
    return value if isinstance(value, Symbol) else Symbol(Number(float(value)))


def symbols(*names: str, as_integers: bool = False) -> list[Symbol]:
    return [Symbol(Argument(name, as_integers)) for name in names]


def named(name: str, value: Symbol) -> Symbol:
    """An intermediate term, which is computed once and has this name in Stan."""
    is_plain = isinstance(value.expr, Number | Argument | Defined)
    return value if is_plain else Symbol(Defined(name, (value.expr,)))


def drawn(sampler: str, *arguments: Symbol) -> Symbol:
    return Symbol(Drawn(sampler, tuple(argument.expr for argument in arguments)))


def _applied(name: str, *arguments: Operand) -> Symbol:
    return Symbol(_simplified(call(name, *(as_symbol(argument).expr for argument in arguments))))


def _simplified(expr: Expr) -> Expr:
    """Without the steps that a known number makes needless."""
    match expr:
        case Call("+", (Number(left), Number(right))):
            return Number(left + right)
        case Call("*", (Number(left), Number(right))):
            return Number(left * right)
        case Call("negate", (Number(value),)):
            return Number(-value)
        case Call("*", (Number(0), _) | (_, Number(0))) | Call("log", (Number(1),)):
            return Number(0.0)
        case Call("+", (Number(0), x) | (x, Number(0))):
            return x
        case Call("*", (Number(1), x) | (x, Number(1))):
            return x
        case Call("*", (Number(-1), x)):
            return call("negate", x)
        case Call("log", (Call("inv_logit", (x,)),)):
            return call("log_inv_logit", x)
    return expr


class _Functions:
    """The rows of the function table, for symbols: `fn.log(sigma)`."""

    def __getattr__(self, name: str) -> Callable[..., Symbol]:
        return lambda *arguments: _applied(name, *arguments)


fn = _Functions()

# The outcome, the probability whose quantile is wanted, and whether the outcome is at a point mass.
y, u, is_zero, is_one = symbols("y", "u", "is_zero", "is_one")
# The upper end of an interval that starts at y.
(y_end,) = symbols("y_end")
# 1 where the tail that is wanted is the upper one, and 0 where it is the lower.
(late,) = symbols("late")
# Two constants. In Stan, `zeros` is a vector.
pi, zeros = symbols("pi", "zeros")
