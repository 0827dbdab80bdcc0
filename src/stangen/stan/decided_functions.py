"""The Stan functions for the tails of a time together with its decision."""

from stangen.ir.family import Family
from stangen.ir.symbols import Symbol
from stangen.library.stan_names import free_name
from stangen.stan.formatting import printed
from stangen.stan.templating import templates
from stangen.stan.tree import Verbatim

_LOCALS = """
N away before best change dec early height i is_higher late log_decision log_time middle ndt origin
past peak place probe reach rest rule side span stride time top total y
"""
"""The template's own names, which those of a written density's parameters give way to."""


def decided_forms(family: Family) -> dict[str, Symbol | None]:
    """By the end of its name, each one's formula, or None if the template writes it."""
    if "dec" not in family.needs:
        return {}
    given, never = family.formulas.decided, family.formulas.log_never
    forms: dict[str, Symbol | None] = {"decided_tails": None}
    if given:
        forms |= {"middle": given.middle, "logdecision": given.log_share, "logtail": given.log_tail}
    else:
        forms |= dict.fromkeys(("logheight", "middle", "logdecision", "logtail"))
    return forms | {"lognever": never} if never else forms


def decided_arguments(family: Family, form: str) -> list[tuple[str, str]]:
    """The types and names of the arguments of one that has a formula."""
    time = [("vector", "y"), ("vector", "late")] if form == "logtail" else []
    decision = [] if form == "lognever" else [("array[] int", "dec")]
    return [*time, *decision, *(("vector", name) for name in _unshifted(family))]


def _unshifted(family: Family) -> list[str]:
    return [parameter.stan_name for parameter in family.parameters if not parameter.below_outcome]


def templated_function(family: Family, form: str) -> str:
    names: list[str] = []
    for name in _unshifted(family):
        names.append(free_name(name, {*_LOCALS.split(), *names}))
    text = (
        templates()
        .get_template("decided_tails.stan.jinja")
        .render(
            form=form,
            family=family.name,
            stem=family.stan.stem,
            names=names,
            typed=[f"vector {name}" for name in names],
        )
    )
    return "\n".join(line.removeprefix("  ") for line in printed([Verbatim(text)]))
