"""The Stan functions for the tails of a time together with its decision."""

from collections.abc import Callable
from functools import partial

from stangen.ir import expressions as ex
from stangen.ir.family import Family
from stangen.ir.symbols import Argument, Symbol, fn, named, pi, symbols, y
from stangen.library.stan_names import free_name
from stangen.stan.family_functions import Body, written_function
from stangen.stan.formatting import printed, templates
from stangen.stan.printing import Printer
from stangen.stan.tree import Declare, Statement, Verbatim

_LOCALS = """
N away before best change dec early height i is_higher late log_decision middle ndt origin past peak
place probe reach rest rule settled side span stride time top total y
"""
"""The template's own names, which those of a written density's parameters give way to."""
_PURPOSES = {
    "middle": "A time after ndt that is usual for each row's decision",
    "logdecision": "Each row's log probability of its decision",
    "logtail": "log P(decision, Y - ndt > y) if `late`, else with <= y,",
    "lognever": "Each row's log probability that no decision ever comes",
}
_DECISION = ("array[] int", "dec")


def decided_writers(family: Family) -> dict[str, Callable[[], str]]:
    """By the end of its name, what writes each one."""
    if "dec" not in family.needs:
        return {}
    given, formulas = family.formulas.decided, {"lognever": family.formulas.log_never}
    writers: dict[str, Callable[[], str]] = {}
    if given:
        formulas |= {
            "middle": given.middle,
            "logdecision": given.log_share,
            "logtail": given.log_tail,
        }
    else:
        writers = {"settled": partial(_settled, family), "logheight": partial(_height, family)}
    for form in ("middle", "logdecision", "logtail", "decided_tails"):
        writers[form] = partial(_templated, family, form)
    return writers | {f: partial(_of_formula, family, f, x) for f, x in formulas.items() if x}


def _unshifted(family: Family) -> list[tuple[str, str]]:
    return [("vector", p.stan_name) for p in family.parameters if not p.below_outcome]


def _of_formula(family: Family, form: str, formula: Symbol) -> str:
    arguments = [("vector", "y"), ("vector", "late")] if form == "logtail" else []
    arguments += _unshifted(family) if form == "lognever" else [_DECISION, *_unshifted(family)]
    body = Body().returning(formula, Declare("int", "N", f"size({arguments[0][1]})"))
    remark = f"{_PURPOSES[form]} under the {family.name} family."
    return written_function([remark], f"vector {family.stan.stem}_{form}", arguments, body)


def _without_time(family: Family) -> list[Argument | ex.Defined]:
    """The largest terms of the density that the time does not enter, such as the winner's drift."""
    found: dict[Argument | ex.Defined, None] = {}

    def note(part: ex.Expr) -> ex.Expr | None:
        read = {each for each in ex.parts(part) if isinstance(each, Argument)} - {pi.expr}
        if read and y.expr not in read and type(part) in (Argument, ex.Defined):
            assert isinstance(part, Argument | ex.Defined)
            found[part] = None
            return part
        return None

    ex.rewritten(family.formulas.log_density.expr, note)
    return list(found)


def _settled(family: Family) -> str:
    body, opening = Body(), f"array[] vector {family.stan.stem}_settled"
    terms = ", ".join(Printer().text(body.lowered(term)) for term in _without_time(family))
    lines = [
        Declare("int", "N", "size(dec)"),
        *body.terms.values(),
        Verbatim(f"return {{{terms}}};"),
    ]
    remark = f"What the {family.name} family's density needs besides the time."
    return written_function([remark], opening, [_DECISION, *_unshifted(family)], lines)


def _height(family: Family) -> str:
    terms = _without_time(family)
    names = {term: Argument(term.name) for term in terms}
    density = Symbol(ex.rewritten(family.formulas.log_density.expr, names.get))  # type: ignore[arg-type]
    (log_time,) = symbols("log_y")
    density = density.substituted({y: named("y", fn.exp(log_time))}, keep_names=True)
    size, *lines = Body().returning(
        fn.max(density, -1e200) + log_time, Declare("int", "N", "rows(log_y)")
    )
    unpacked: list[Statement] = [
        Declare("vector[N]", term.name, f"settled[{k}]") for k, term in enumerate(terms, 1)
    ]
    return written_function(
        [f"The log density of the decision and of log(Y - ndt) under the {family.name} family."],
        f"vector {family.stan.stem}_logheight",
        [("vector", "log_y"), ("array[] vector", "settled")],
        [size, *unpacked, *lines],
    )


def _templated(family: Family, form: str) -> str:
    names: list[str] = []
    for _, name in _unshifted(family):
        names.append(free_name(name, {*_LOCALS.split(), *names}))
    context = {"form": form, "family": family.name, "stem": family.stan.stem, "names": names}
    template = templates().get_template("decided_tails.stan.jinja")
    text = template.render(context, terms=len(_without_time(family)))
    return "\n".join(line.removeprefix("  ") for line in printed([Verbatim(text)]))
