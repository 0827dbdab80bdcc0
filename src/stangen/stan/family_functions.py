"""Writes a family's formulas as Stan functions that give one value a row."""

from collections.abc import Collection

from stangen.ir import expressions as ex
from stangen.ir.family import Family
from stangen.ir.symbols import Argument, Pair, Symbol, Typed, zeros
from stangen.library.families.masks import masked_forms
from stangen.library.functions import FUNCTIONS, QUICK
from stangen.stan.formatting import printed
from stangen.stan.printing import REAL, ROWS, Cells, Printer, Stored, extent_of
from stangen.stan.tree import Assign, Braces, Declare, For, Statement, Verbatim

# A program indents its functions by two more.
_WIDTH = 98
_CELLS = Cells("N_cells", "cell", "")
_SPECIAL_ARGUMENTS = {
    "zeros": Stored("zeros_vector(N)", ROWS),
    "pi": Stored("pi()"),
    "cutpoints": Stored("cutpoints"),
}
_PURPOSES = {
    "log_density": "Each row's log likelihood",
    "logcdf": "Each row's log P(Y <= y)",
    "logccdf": "Each row's log P(Y > y)",
    "logbetween": "Each row's log P(y < Y <= y_end)",
    "score": "Each row's normal score, inv_Phi(P(Y <= y)),",
    "draws_rng": "A random outcome for each row",
}


def family_function(family: Family, form: str, *, is_optimized: bool = False) -> str:
    """It takes any outcome, and then `Family.stan_arguments`."""
    name, body = f"{family.stan.stem}_{form}", Body()
    if form == "draws_rng":
        return _draws_function(family, name)
    arguments, formula = typed_arguments(family, form), masked_forms(family)[form]
    formula = _quickened(formula, form) if is_optimized else formula
    rows = "rows(y[1])" if family.of_one_column else f"size({arguments[0][1]})"
    statements = body.returning(formula, Declare("int", "N", rows))
    return written_function([_purpose(family, form)], f"vector {name}", arguments, statements)


def function_by_cell(
    family: Family, form: str, name: str, shared: Collection[str], *, is_inside: bool
) -> str:
    """As `family_function`, but the `shared` arguments have one value for each cell of rows.

    With `is_inside`, it takes no outcome at a point mass, nor one outside the support.
    """
    formula, arguments = (
        masked_forms(family, is_inside=is_inside)[form],
        typed_arguments(family, form),
    )
    listed = [argument for _, argument in arguments if argument in shared]
    sizes = Declare("int", "N", "size(y)"), Declare("int", _CELLS.size, f"size({listed[0]})")
    remarks = [_purpose(family, form), f"Row n has the values cell[n] of {', '.join(listed)}."]
    remarks += ["Every y is inside the support, and at no point mass."] if is_inside else []
    arguments.insert(1, ("array[] int", _CELLS.index))
    statements = Body(shared).returning(_quickened(formula, form), *sizes)
    return written_function(remarks, f"vector {name}", arguments, statements)


def _quickened(formula: Symbol, form: str) -> Symbol:
    """A log density is only ever summed, so it can do with the quick twins of its functions."""

    def twin(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, ex.Call) and part.name in QUICK:
            return ex.call(QUICK[part.name], *(ex.rewritten(x, twin) for x in part.arguments))
        return None

    return Symbol(ex.rewritten(formula.expr, twin)) if form == "log_density" else formula


def shared_steps(formula: Symbol, shared: Collection[str]) -> int:
    """How many of its slow steps need only these arguments."""

    def is_shared(call: ex.Call) -> bool:
        names = {part.name for part in ex.parts(call) if isinstance(part, Argument)}
        return names <= {*shared, "pi", "cutpoints"} and not names.isdisjoint(shared)

    calls = (part for part in ex.parts(formula.expr) if isinstance(part, ex.Call))
    return sum(FUNCTIONS[call.name].is_slow and is_shared(call) for call in calls)


def _draws_function(family: Family, name: str) -> str:
    (returns, _), *arguments = typed_arguments(family, "draws_rng")
    body, formulas = Body(), (formula.expr for formula in masked_forms(family).values())
    terms = {term.name: term for term in ex.parts(*formulas) if isinstance(term, ex.Defined)}
    for term in terms.values():
        if term.name in family.stan.draws_use:
            body.lowered(term)
    statements = list(body.terms.values())
    statements += [Verbatim(family.stan.before_draws)] if family.stan.before_draws else []
    if statements:
        first = family.main.stan_name + ("[1]" if family.support.kind == "nominal" else "")
        statements.insert(0, Declare("int", "N", f"rows({first})"))
    statements.append(Verbatim(f"return {family.stan.draws};"))
    return written_function(
        [_purpose(family, "draws_rng")], f"{returns} {name}", arguments, statements
    )


def _purpose(family: Family, form: str) -> str:
    name = f"{family.name} ({family.latent})" if family.latent else family.name
    return f"{_PURPOSES[form]} under the {name} family."


def written_function(
    remarks: list[str], opening: str, arguments: list[tuple[str, str]], body: list[Statement]
) -> str:
    head = f"{opening}({', '.join(map(' '.join, arguments))}) {{"
    if len(head) > _WIDTH:
        head = head.replace("(", "(\n    ")
        while len(last := head.splitlines()[-1]) > _WIDTH:
            cut = len(head) - len(last) + last.rindex(", ", 0, _WIDTH)
            head = f"{head[:cut]},\n    {head[cut + 2 :]}"
    # In braces, the lines are broken for the depth at which a program holds them.
    _, *lines = (line.removeprefix("  ") for line in printed([Braces(body)]))
    return "\n".join([*(f"// {remark}" for remark in remarks), head, *lines])


class Body:
    """A function's statements. What needs only `shared` arguments is computed for each cell."""

    def __init__(self, shared: Collection[str] = ()) -> None:
        self.shared = shared
        self.terms: dict[ex.Expr, Statement] = {}

    def returning(self, formula: Symbol, *sizes: Declare) -> list[Statement]:
        result = Verbatim(f"return {Printer().text(self.lowered(formula.expr))};")
        needs_sizes = self.terms or zeros.expr in ex.parts(formula.expr)
        return [*(sizes if needs_sizes else ()), *self.terms.values(), result]

    def lowered(self, expr: ex.Expr, *, in_loop: bool = False) -> ex.Expr:
        """The expression over Stan's variables. Its named terms are declared, in order."""

        def stored(part: ex.Expr) -> ex.Expr | None:
            if isinstance(part, Argument):
                extent = _CELLS if part.name in self.shared else ROWS
                return _SPECIAL_ARGUMENTS.get(part.name) or Stored(part.name, extent)
            if isinstance(part, ex.Defined):
                return self._declared(part)
            if isinstance(part, ex.Call) and not FUNCTIONS[part.name].vectorized and not in_loop:
                return self._by_row(part)
            if isinstance(part, ex.Call) and FUNCTIONS[part.name].stan == "*":
                return ex.call("*", *(self.lowered(x, in_loop=in_loop) for x in part.arguments))
            return None

        return ex.rewritten(expr, stored)

    def _declared(self, term: ex.Defined) -> Stored:
        value = self.lowered(term.arguments[0])
        extent = extent_of(value)
        kind = {REAL: "real", ROWS: "vector[N]", _CELLS: f"vector[{_CELLS.size}]"}[extent]
        kind = f"array[2] {kind}" if isinstance(term, Pair) else kind
        kind = term.stan_type if isinstance(term, Typed) else kind
        self.terms[term] = Declare(kind, term.name, Printer(extent=extent).text(value))
        return Stored(term.name, extent)

    def _by_row(self, call: ex.Call) -> Stored:
        """A branch or a comparison, which Stan has only for one number at a time."""
        value, terms = self.lowered(call, in_loop=True), self.terms
        if not isinstance(declared := terms.get(call), Declare):
            count = sum(isinstance(statement, For) for statement in terms.values())
            declared = terms[call] = Declare("vector[N]", f"case_{count + 1}")
            line = Assign(f"{declared.name}[n]", Printer(at="n", one_row=True).text(value))
            terms[Stored(declared.name)] = For("n", "1:N", [line])
        return Stored(declared.name, ROWS)


def typed_arguments(family: Family, form: str = "log_density") -> list[tuple[str, str]]:
    """The type and name of the outcome, and of those of `Family.stan_arguments` that it takes."""
    types: dict[str, str] = dict.fromkeys([*family.needs, "sizes"], "array[] int")
    types["y"] = "array[] int" if family.support.is_discrete else "vector"
    if family.has_options:
        types[family.main.stan_name] = "array[] vector"
    if family.of_one_column:
        types["y"] = "array[] vector"
    ends = ("y", "y_end") if form == "logbetween" else ("y",)
    names = (*ends, *family.needs_in(form), *family.stan_arguments[len(family.needs) :])
    return [(types.get(name, "vector"), name) for name in names]
