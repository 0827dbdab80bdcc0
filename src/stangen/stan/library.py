"""The Stan functions that a program may call: the families' own, and the function files."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.resources import files

from stangen.ir import expressions as ex
from stangen.ir.symbols import Argument, Pair, Typed, zeros
from stangen.library.families import Family
from stangen.library.families.masks import masked_forms
from stangen.library.families.registry import every_record
from stangen.library.functions import FUNCTIONS
from stangen.stan.decided_functions import decided_arguments, decided_forms, templated_function
from stangen.stan.formatting import printed
from stangen.stan.printing import REAL, ROWS, Printer, Stored, level_of
from stangen.stan.templating import templates
from stangen.stan.tree import Assign, Braces, Declare, For, Statement, Verbatim

Writers = dict[str, Callable[[], str]]
"""For each function's name, what writes its source."""

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_CALL = re.compile(r"\b([A-Za-z]\w*)\s*\(")
# A program indents its functions by two more.
_WIDTH = 98
_SPECIAL_ARGUMENTS = {
    "zeros": Stored("zeros_vector(N)", ROWS),
    "pi": Stored("pi()"),
    "cutpoints": Stored("cutpoints"),
}

_VERSIONS = {
    "": {"varying": False, "times": "*", "over": "/"},
    "_varying": {"varying": True, "times": ".*", "over": "./"},
}
"""By the end of its name: a template's function for one matrix, and for one matrix a row."""

_PURPOSES = {
    "log_density": "Each row's log likelihood",
    "logcdf": "Each row's log P(Y <= y)",
    "logccdf": "Each row's log P(Y > y)",
    "logbetween": "Each row's log P(y < Y <= y_end)",
    "score": "Each row's normal score, inv_Phi(P(Y <= y)),",
    "middle": "A time after ndt that is usual for each row's decision",
    "logdecision": "Each row's log probability of its decision",
    "logtail": "log P(decision, Y - ndt > y) if `late`, else log P(decision, Y - ndt <= y),",
    "lognever": "Each row's log probability that no decision ever comes",
    "draws_rng": "A random outcome for each row",
}


def definitions(code: str, families: Iterable[Family] = ()) -> list[str]:
    """The source of each function that the Stan text calls, directly or not, callees first.

    `families` are a model's own records, which need not be in the registry.
    """
    writers = _known_writers() | _family_writers(families)
    found: dict[str, str] = {}

    def visit(text: str) -> None:
        for name in _CALL.findall(_COMMENT_OR_STRING.sub(" ", text)):
            if name in writers:
                source = writers.pop(name)().strip()
                visit(source)
                found[name] = source

    visit(code)
    return list(found.values())


def function_names() -> frozenset[str]:
    """The names that `definitions` always knows, which a program cannot give to its variables."""
    return frozenset(_known_writers())


@cache
def _known_writers() -> Writers:
    writers = _family_writers(every_record())
    for file in files("stangen.templates").joinpath("functions").iterdir():
        if file.name.endswith(".stan"):
            writers[file.name.removesuffix(".stan")] = partial(file.read_text, encoding="utf-8")
        for end, context in _VERSIONS.items() if file.name.endswith(".stan.jinja") else ():
            write = partial(_version, file.name, end=end, **context)
            writers[file.name.removesuffix(".stan.jinja") + end] = write
    return writers


def _version(file: str, **context: object) -> str:
    return templates().get_template(f"functions/{file}").render(context)


def _family_writers(families: Iterable[Family]) -> Writers:
    writers: Writers = {}
    for family in families:
        for form in [*family.forms, "draws_rng"] if family.stan.has_rng else family.forms:
            writers[f"{family.stan.stem}_{form}"] = partial(_family_function, family, form)
        for form, formula in decided_forms(family).items():
            write = _family_function if formula else templated_function
            writers[f"{family.stan.stem}_{form}"] = partial(write, family, form)
    return writers


def _family_function(family: Family, form: str) -> str:
    """It returns one value a row, and takes any outcome and then `Family.stan_arguments`."""
    arguments, forms = typed_arguments(family, form), masked_forms(family)
    if formula := decided_forms(family).get(form):
        arguments, forms = decided_arguments(family, form), {form: formula}
    terms: dict[ex.Expr, Statement] = {}
    if form == "draws_rng":
        first = family.main.stan_name + ("[1]" if family.support.kind == "nominal" else "")
        (returns, _), rows, text = arguments.pop(0), f"rows({first})", family.stan.draws
        for term in ex.parts(*(formula.expr for formula in forms.values())):
            if isinstance(term, ex.Defined) and term.name in family.stan.draws_use:
                _lowered(term, terms)
        steps = [Verbatim(family.stan.before_draws)] if family.stan.before_draws else []
    else:
        rows = "rows(y[1])" if family.of_one_column else f"size({arguments[0][1]})"
        returns, steps = "vector", []
        text = Printer().text(_lowered(forms[form].expr, terms))
    statements = [*terms.values(), *steps]
    if statements or (form in forms and zeros.expr in ex.parts(forms[form].expr)):
        statements.insert(0, Declare("int", "N", rows))
    statements.append(Verbatim(f"return {text};"))
    name = f"{family.name} ({family.latent})" if family.latent else family.name
    head = f"{returns} {family.stan.stem}_{form}({', '.join(map(' '.join, arguments))}) {{"
    if len(head) > _WIDTH:
        head = head.replace("(", "(\n    ")
        while len(last := head.splitlines()[-1]) > _WIDTH:
            cut = len(head) - len(last) + last.rindex(", ", 0, _WIDTH)
            head = f"{head[:cut]},\n    {head[cut + 2 :]}"
    # In braces, the lines are broken for the depth at which a program holds them.
    _, *lines = (line.removeprefix("  ") for line in printed([Braces(statements)]))
    return "\n".join([f"// {_PURPOSES[form]} under the {name} family.", head, *lines])


def _lowered(expr: ex.Expr, terms: dict[ex.Expr, Statement], *, in_loop: bool = False) -> ex.Expr:
    """The expression over Stan's variables. Its named terms are declared in `terms`, in order."""

    def stored(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, Argument):
            return _SPECIAL_ARGUMENTS.get(part.name) or Stored(part.name, ROWS)
        if isinstance(part, ex.Defined):
            value = _lowered(part.arguments[0], terms)
            kind = "real" if level_of(value) == REAL else "vector[N]"
            kind = f"array[2] {kind}" if isinstance(part, Pair) else kind
            kind = part.stan_type if isinstance(part, Typed) else kind
            terms[part] = Declare(kind, part.name, Printer().text(value))
            return Stored(part.name, level_of(value))
        if isinstance(part, ex.Call) and not FUNCTIONS[part.name].vectorized and not in_loop:
            return _by_row(part, terms)
        if isinstance(part, ex.Call) and FUNCTIONS[part.name].stan == "*":
            return ex.call(
                "*", *(_lowered(factor, terms, in_loop=in_loop) for factor in part.arguments)
            )
        return None

    return ex.rewritten(expr, stored)


def _by_row(call: ex.Call, terms: dict[ex.Expr, Statement]) -> Stored:
    """A branch or a comparison, which Stan has only for one number at a time."""
    value = _lowered(call, terms, in_loop=True)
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
