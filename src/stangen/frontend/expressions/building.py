"""Turns written expressions into IR expressions, and records what they use."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

from stangen.errors import StangenError
from stangen.frontend.expressions.alignment import LISTED, Alignment, dimension_name, named_entries
from stangen.frontend.expressions.calls import SPECIAL_FUNCTIONS, reduced, unknown_function
from stangen.frontend.expressions.cbind import along_columns
from stangen.frontend.expressions.kinds import Kinds
from stangen.frontend.expressions.lags import lag_of
from stangen.frontend.expressions.level_lists import LevelList, Listed, read_level_list
from stangen.frontend.expressions.links import natural_value
from stangen.frontend.expressions.names import Names, value_names
from stangen.frontend.statements.functions import too_large
from stangen.frontend.statements.level_parameters import ByLevel, level_name
from stangen.frontend.statements.literals import TRUTHS, check_call, constant, is_constant
from stangen.frontend.syntax import tree
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.latents import Latent
from stangen.library.functions import FUNCTIONS, R_SPELLINGS
from stangen.library.terms import TERMS


class Expressions:
    """One for each reading of a text: it is not used again after it has raised an error."""

    def __init__(self, names: Names, alignment: Alignment) -> None:
        self.names, self.kinds, self.alignment = names, Kinds(names.table), alignment
        self.parameters: dict[str, tree.Node] = {}
        self.columns: dict[str, tree.Name] = {}
        self.lags: dict[str, ex.Lag] = {}
        self.beside_star: dict[str, None] = {}
        """The columns that stand beside `*` or `/`, and so may be meant as parameters."""
        self.refusals: list[StangenError] = []
        """Those of `Resolved.refusals` that are found while reading."""
        self.dims = {
            name: tuple(alignment.dimension(index) for index in state.indices)
            for name, state in names.statements.states.items()
        }
        self._definitions: dict[tuple[str, bool], ex.Expr] = {}
        self._open: list[str] = []
        """The definitions that are being read, outermost first."""
        self._arithmetic = False
        self._depth = 0

    def build(self, node: tree.Node, *, arithmetic: bool) -> ex.Expr:
        """In arithmetic, a column with a conventional parameter name is ambiguous."""
        before, self._arithmetic = self._arithmetic, arithmetic
        expr = self._build(node)
        self._arithmetic = before
        return expr

    def numbers(self, node: tree.Node, *, arithmetic: bool = True) -> ex.Expr:
        """An expression that must not be text. It may have a value for each level."""
        expr = self.build(node, arithmetic=arithmetic)
        self.kinds.require_number(expr)
        return expr

    def number(self, node: tree.Node, *, arithmetic: bool = True) -> ex.Expr:
        """An expression that must be one number a row."""
        return self.single(self.numbers(node, arithmetic=arithmetic), node)

    def data(self, node: tree.Node, what: str) -> ex.Expr:
        """An expression that the data alone must settle."""
        self._require_data(node, what)
        return self.single(self.build(node, arithmetic=False), node)

    def _require_data(self, node: tree.Node, what: str) -> None:
        if self.names.needs_parameter(node):
            fix = "Use a column, or a function of columns."
            raise StangenError(f"{what} cannot depend on a parameter.", node.span, fix)

    def data_number(self, node: tree.Node, what: str) -> ex.Expr:
        """As `data`, where text will not do."""
        expr = self.data(node, what)
        self.kinds.require_number(expr)
        for part in ex.parts(expr):
            if isinstance(part, Latent):
                cause = f"'{part.column}' is estimated here, so it cannot be part of {what}."
                fix = "Use it as recorded. mi() and me() go in terms, interactions and arithmetic."
                raise StangenError(cause, part.span, fix)
        return expr

    def single(self, expr: ex.Expr, node: tree.Node) -> ex.Expr:
        """The expression, refused if it has a value for each level."""
        if not expr.dims:
            return expr
        fix = (
            "Read one level, as in q[1] or q[choice], or use it whole in categorical(softmax(...))."
        )
        for part in (part for part in ex.parts(expr) if isinstance(part, ex.Defined)):
            if own := self.names.statements.by_level.get(part.name):
                fix = f"For each row's own, write {own.text}. To pool the levels, write a bar in "
                fix += f"the place of the index:\n  {part.name} ~ 1 + (1 | {own.indices[0].text})"
                if self.names.is_reserved(part.name):
                    fix = "A family's parameter differs between levels by a formula:\n"
                    fix += f"  {part.name} ~ 0 + factor({own.indices[0].text})"
        raise StangenError(
            f"This has one value for each level of {self.alignment.words(expr.dims)}, "
            "where one number is needed.",
            node.span,
            fix,
        )

    def labels(self, node: tree.Node) -> ex.Expr:
        """The argument of factor(), whose cells need not be sound as numbers."""
        if isinstance(node, tree.Name) and self.names.kind(node) == "column":
            return self.column(node, as_labels=True)
        return self.data(node, "A factor")

    def column(self, node: tree.Name, *, as_labels: bool = False) -> ex.Column:
        self.names.column(node, as_labels=as_labels)
        self.columns.setdefault(node.name, node)
        return ex.Column(node.name, span=node.span)

    def parameter(self, name: str, node: tree.Node) -> ex.Expr:
        self.parameters.setdefault(name, node)
        return replace(natural_value(name, self.names), span=node.span)

    def definition(self, name: str, node: tree.Node) -> ex.Expr:
        if name in self._open:
            cycle = " -> ".join([*self._open[self._open.index(name) :], name])
            fix = f"For the column, write `{name}`. " if self.names.in_table(name) else ""
            raise StangenError(
                f"'{name}' is defined in terms of itself: {cycle}.",
                node.span,
                f"{fix}A value that follows from its own past is a state:\n"
                f"  state {name} = START -> NEXT",
            )
        # Used in arithmetic, a definition is part of that arithmetic.
        key = (name, self._arithmetic)
        if key not in self._definitions:
            line = self.names.statements.definitions[name]
            body = line.body
            body = body.body if isinstance(body, tree.Applied) else body  # one name is enough
            arithmetic = self._arithmetic or self.names.needs_parameter(body)
            self._open.append(name)
            value = self.build(body, arithmetic=arithmetic)
            self._definitions[key] = self._for_each_level(line, value) if line.indices else value
            self._open.pop()
        return ex.Defined(name, (self._definitions[key],), span=node.span)

    def _for_each_level(self, line: tree.Definition, value: ex.Expr) -> ex.Expr:
        """The value of `payoff[choice] = ...`. One number is every level's."""
        name, index = line.name.name, line.indices[0]
        if is_constant(index) or isinstance(index, tree.String) or line.indices[1:]:
            fix = f"Give all levels at once:\n  {name}[choice] = c(a, b, c)"
            raise StangenError("A definition's index is one column.", index.span, fix)
        own = next(_mentions(line.body, dimension_name(index)), None)
        if own and not self.kinds.is_settled:
            raise StangenError(
                f"Here {own.text} would be the row's own value, and not each level in turn.",
                own.span,
                f"For each level's value, list them, or use whole vectors with no index:\n"
                f"  {name}[{index.text}] = c(a, b, c)\n"
                f"For the row's own, compute that part in a definition without an index.",
            )
        dims = (self.alignment.dimension(index),)
        self.alignment.note(dims[0], self.data(index, "An index"))
        self.kinds.require_number(value)
        self.alignment.join([dims, value.dims], line.body.span)
        if value.dims and not isinstance(value, ex.Vector):
            return value
        entries = value.children[1:] if value.dims else (value,)
        return ex.Vector(name, (ex.Each(dims), *entries), span=value.span)

    def listed(self, level_list: LevelList) -> ex.Vector:
        dimension, entries = self.alignment.line_up(level_list)
        values = (self.number(entry, arithmetic=self._arithmetic) for entry in entries)
        return ex.Vector("c", (ex.Each((dimension,)), *values), span=level_list.call.span)

    def note_product(self, product: tree.Operation) -> None:
        """Beside `*` and `/` is where a parameter and a column are easiest to confuse."""
        for operand in product.operands:
            node = tree.signed_terms(operand)[0][1]
            for name in _possible_parameters(operand):
                if not self._is_result(name.name) and self.names.kind(name) == "column":
                    self.names.refuse_ambiguous(name)
            if not isinstance(node, tree.Name) or node.backticked or self._is_result(node.name):
                continue
            if self.names.kind(node) == "column" and node.name not in self.names.outcome_columns:
                self.beside_star[node.name] = None

    def _is_result(self, name: str) -> bool:
        own = self.names.respelled(name)
        return (
            name in self.names.estimates or own in self.names.estimates or own in self.names.pairs
        )

    def _build(self, node: tree.Node) -> ex.Expr:
        self._depth += 1
        expr = self._node(node) if self._depth <= limits.NESTING else None
        self._depth -= 1
        if expr is None or expr.depth > limits.NESTING or expr.size > limits.EXPRESSION_NODES:
            raise too_large(node.span)
        return expr

    def _node(self, node: tree.Node) -> ex.Expr:
        if self.names.estimates:
            name = node.text.strip("`\"'")
            name = name if name in self.names.estimates else self.names.respelled(name)
            if name in self.names.estimates:
                return ex.Estimate(name, span=node.span)
            if name in self.names.pairs and not self.names.is_column(name):
                return self.parameter(name, node)
        match node:
            case tree.Number():
                return ex.Number(node.value, span=node.span)
            case tree.String():
                return ex.Text(node.value, span=node.span)
            case tree.Name():
                return self._name(node)
            case tree.Brackets() | tree.Operation(operator="keep"):
                return self._build(node.children[0])
            case tree.Sum():
                return self._apply("+", node, *(self._signed(*term) for term in node.terms))
            case tree.Operation(operator=":"):
                raise StangenError(
                    "':' makes an interaction, which only a formula of columns can have.",
                    node.span,
                    "Multiply with '*', or give a parameter its own formula: bias ~ 1 + a:b",
                )
            case tree.Operation():
                if node.operator in ("*", "/"):
                    self.note_product(node)
                # A hypothesis, which has estimates, does compare whole sums.
                if node.operator in ("==", "!=") and not self.names.estimates:
                    self._refuse_loose_comparison(node)
                return self._apply(node.operator, node, *map(self._build, node.operands))
            case Listed():
                return self.listed(read_level_list(node))
            case ByLevel():
                each = ex.Each((self.alignment.dimension(node.index),))
                return ex.Vector("c", (each, *map(self._name, node.entries)), span=node.span)
            case tree.Index():
                return self._index(node)
            case tree.Call():
                return self._call(node)
            case tree.Applied():
                body = self._build(node.body)
                name = " ".join(node.text.split())
                return body if node.is_nested else ex.Defined(name, (body,), span=node.span)
        raise StangenError(
            "A bar must be added at the top level of a formula.",
            node.span,
            "Give the parameter a formula of its own:\n  alpha ~ 1 + (1 | subject)\n"
            "For a logical or, write 'or'.",
        )

    def _refuse_loose_comparison(self, node: tree.Operation) -> None:
        """`bias + beta*cond == 1` compares the whole sum, which a parameter never quite equals."""
        for side in node.operands:
            is_compound = isinstance(side, tree.Sum) or tree.is_operation(side, "*")
            if is_compound and any(map(self.names.is_parameter, value_names(side))):
                raise loose_comparison(node)

    def _signed(self, sign: int, node: tree.Node) -> ex.Expr:
        expr = self._build(node)
        return expr if sign > 0 else self._apply("negate", node, expr)

    def _name(self, node: tree.Name) -> ex.Expr:
        name, kind = node.name, self.names.kind(node)
        if kind == "column":
            if self._arithmetic:
                self.names.refuse_ambiguous(node)
            return self.column(node)
        if self.names.is_reserved(name) and not self.names.allows_family_parameters:
            raise StangenError(
                f"'{name}' is the {self.names.roles[name].parameter.meaning} of "
                f"'{self.names.roles[name].outcome}', so it cannot also be used in an expression.",
                node.span,
                f"Give yours another name, such as {name}_own, here and wherever it is meant.",
            )
        if kind == "truth":
            return ex.call("==", ex.Number(float(TRUTHS[name])), ex.Number(1.0), span=node.span)
        if kind == "definition":
            return self.definition(name, node)
        if kind == "state":
            return self._read(node, ())
        return self.parameter(name, node)

    def _read(self, node: tree.Name, indices: tuple[ex.Expr, ...]) -> ex.Expr:
        dims = self.dims[node.name]
        if len(indices) > len(dims):
            declared = f"{node.name}[{', '.join(dims)}]" if dims else node.name
            fix = f"It is declared as {declared}."
            raise StangenError(f"'{node.name}' has too many indices.", node.span, fix)
        free = dims[len(indices) :]
        rest = (ex.Each(free),) if free else ()
        return ex.Read(node.name, (*indices, *rest), span=node.span)

    def _index(self, node: tree.Index) -> ex.Expr:
        first, own = node.indices[0], level_name(node.base.name, node.indices[0])
        is_column = self.names.is_column(first.text) or self.names.is_defined(first.text)
        if own in self.names.declared and isinstance(first, tree.Name) and not is_column:
            return self.parameter(own, node)  # its result name
        if self.names.is_reserved(own) and self.names.allows_family_parameters:
            return self.parameter(own, node)  # ar[1]
        indices = tuple(self.data(index, "An index") for index in node.indices)
        if self.names.kind(node.base) == "state":
            return replace(self._read(node.base, indices), span=node.span)
        whole = self._build(node.base)
        if not whole.dims or len(indices) > 1:
            raise StangenError(
                f"'{node.base.name}' has no levels to index.",
                node.span,
                "Only a name with an index has. To vary a parameter by group, write:\n"
                f"  {node.base.text} ~ 1 + (1 | {node.indices[0].text})",
            )
        if len(whole.dims) > 1:
            cause = f"'{node.base.name}' runs over two indices, so one cannot read it."
            raise StangenError(cause, node.span, "Define it from one row of the state: q[cue]")
        if not any(isinstance(part, ex.Vector) for part in ex.parts(whole)):
            return ex.at_level(whole, indices[0])
        self.alignment.note(whole.dims[0], indices[0])
        if not isinstance(indices[0], ex.Number | ex.Text):
            self.alignment.columns.setdefault(whole.dims[0], dimension_name(first))
        return named_entries(ex.at_level(whole, indices[0]), self.alignment.levels)

    def _apply(self, name: str, node: tree.Node, *arguments: ex.Expr) -> ex.Expr:
        call = ex.call(name, *arguments, span=node.span)
        self.kinds.check(call)
        self.alignment.join((argument.dims for argument in arguments), node.span)
        value = constant(node)
        if value is not None and not math.isfinite(value):
            raise StangenError("This is not a finite number.", node.span, "Check its arguments.")
        logit = algebra.exact_logit(arguments[0]) if name == "entropy" else None
        return ex.call("entropy_of_logit", logit, span=node.span) if logit else call

    def _call(self, node: tree.Call) -> ex.Expr:
        name = R_SPELLINGS.get(node.function, node.function)
        if name == "cbind":
            return self._cbind(node)
        if name in SPECIAL_FUNCTIONS:
            return self._special_call(node)
        if name not in FUNCTIONS or not FUNCTIONS[name].public:
            for argument in node.arguments if name in TERMS else ():
                self._require_data(argument, f"{name}()")
            raise unknown_function(node)
        arity = FUNCTIONS[name].arity
        least, most = (1, limits.NESTING) if name in ("min", "max") else (arity, arity)
        check_call(node, least, most, f"{name}({', '.join('xyz'[:arity])})")
        arguments = [self._build(argument) for argument in node.arguments]
        if len(arguments) < arity:
            return reduced(name, node, arguments[0])
        if len(arguments) > arity:
            return functools.reduce(lambda a, b: self._apply(name, node, a, b), arguments)
        return self._apply(name, node, *arguments)

    def _cbind(self, node: tree.Call) -> ex.Expr:
        entries = [entry for entry in node.arguments if isinstance(entry, tree.Name)]
        columns = tuple(entry.name for entry in entries)
        if len(entries) < len(node.children) or columns not in self.names.column_vectors:
            cause = (
                "cbind() stands on the left of an outcome. A question to a fit may repeat that of "
                "a multinomial or dirichlet one."
            )
            raise StangenError(cause, node.span, "Name its columns one at a time.")
        return along_columns("cbind", columns, [*map(self.column, entries)])

    def _special_call(self, node: tree.Call) -> ex.Expr:
        name = node.function
        if name == "lag":
            return self._lag(node)
        if name in ("mi", "me"):
            return self._latent(node)
        if name == "c":
            return self.listed(read_level_list(node))
        if name == "softmax" and node.keywords and not node.arguments:
            return algebra.softmax(self.listed(read_level_list(node)))
        if name == "log_sum_exp" and node.arguments[1:]:
            check_call(node, 2, limits.NESTING, "log_sum_exp(x)")
            terms = map(self._build, node.arguments)
            return functools.reduce(lambda a, b: self._apply(name, node, a, b), terms)
        if name in ("pi", "position"):
            check_call(node, 0, 0, f"{name}()")
            return ex.Number(math.pi) if name == "pi" else ex.Position(span=node.span)
        check_call(node, 1, limits.TERMS if name == "softmax" else 1, f"{name}(x)")
        if name in ("scale", "center"):
            values = self.data_number(node.arguments[0], f"{name}()")
            return ex.Standardized(name, (values,), span=node.span)
        if len(node.arguments) > 1:
            options = (ex.Each((LISTED,)), *map(self.number, node.arguments))
            return algebra.softmax(ex.Pick("options", options, span=node.span))
        inner = self._build(node.arguments[0])
        if name in ("I", "offset"):
            return inner
        self.kinds.require_number(inner)
        total = reduced(name, node, inner)
        return algebra.softmax(inner) if name == "softmax" else total

    def _latent(self, node: tree.Call) -> Latent:
        if node.function == "mi":
            check_call(node, 1, 1, "mi(x)")
        else:
            count = 1 if "sdx" in node.keywords else 2
            check_call(node, count, count, "me(x, se) or me(x, se, gr=subject)", ["sdx", "gr"])
        subject, *errors = *node.arguments, *filter(None, [node.keywords.get("sdx")])
        column = self.data_number(subject, f"{node.function}()")
        per = [self.labels(node.keywords["gr"])] if "gr" in node.keywords else []
        names = [part.name for part in (column, *per) if isinstance(part, ex.Column)]
        if len(names) <= len(per):
            fix = "Compute it as a column of the data, or put the function outside: I(mi(x)^2)"
            raise StangenError(f"{node.function}() takes plain columns.", node.span, fix)
        error = self.data_number(errors[0], "me()") if errors else None
        return Latent(names[0], error, tuple(names[1:]), span=node.span)

    def _lag(self, node: tree.Call) -> ex.Lag:
        check_call(
            node, 1, 1, "lag(x) or lag(x, start=0); for two rows back, lag(lag(x))", ["start"]
        )
        value, *start = (self.single(self._build(part), part) for part in node.children)
        lag = lag_of(value, start[0] if start else None, node.span, self.kinds)
        self.lags.setdefault(lag.name, lag)
        return lag


def loose_comparison(node: tree.Operation) -> StangenError:
    left, right = (operand.text for operand in node.operands)
    return StangenError(
        f"This compares all of {left} with {right}.",
        node.span,
        f"Put brackets around the comparison that you mean, as in (x {node.operator} 1). For "
        f"this one, write ({left}) {node.operator} ({right}).",
    )


def _mentions(node: tree.Node, index: str) -> Iterator[tree.Node]:
    """Where a node has an index, but in a list's entries and in lags, which can mean only one."""
    if dimension_name(node) == index:
        yield node
    elif not tree.is_call(node, "c", "lag"):
        for child in node.children:
            yield from _mentions(child, index)


def _possible_parameters(node: tree.Node) -> list[tree.Name]:
    """The names within a node, but for those where only data can stand."""
    if isinstance(node, tree.Name):
        return [node]
    if isinstance(node, tree.Index) or tree.is_call(node, "scale", "center", *TERMS):
        return []
    return [name for child in node.children for name in _possible_parameters(child)]
