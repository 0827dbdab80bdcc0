"""The Stan functions that a program may call: the families' own, and the function files."""

import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from stangen.library.families import Family
from stangen.library.families.registry import every_record

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_CALL = re.compile(r"\b([A-Za-z]\w*)\s*\(")
_WORD = re.compile(r"\b[A-Za-z]\w*")
# A program indents its functions by two more.
_WIDTH = 98

_PURPOSES = {
    "log_density": "Each row's log likelihood",
    "logcdf": "Each row's log P(Y <= y)",
    "logccdf": "Each row's log P(Y > y)",
    "score": "Each row's normal score, inv_Phi(P(Y <= y)),",
    "draws_rng": "A random outcome for each row",
}


def definitions(code: str) -> list[str]:
    """The source of each function that the Stan text calls, directly or not, callees first."""
    found: dict[str, str] = {}
    seen: set[str] = set()

    def visit(text: str) -> None:
        for name in _CALL.findall(_COMMENT_OR_STRING.sub(" ", text)):
            if name in _writers() and name not in seen:
                seen.add(name)
                source = _source(name)
                visit(source)
                found[name] = source

    visit(code)
    return list(found.values())


def function_names() -> frozenset[str]:
    """The names that `definitions` knows, which a program cannot give to its variables."""
    return frozenset(_writers())


@cache
def _source(name: str) -> str:
    return _writers()[name]().strip()


@cache
def _writers() -> dict[str, Callable[[], str]]:
    writers: dict[str, Callable[[], str]] = {}
    for file in files("stangen.templates").joinpath("functions").iterdir():
        if file.name.endswith(".stan"):
            writers[file.name.removesuffix(".stan")] = partial(file.read_text, encoding="utf-8")
    for family in every_record():
        for form, text in _forms(family).items():
            writers[f"{family.stan.stem}_{form}"] = partial(_family_function, family, form, text)
    return writers


def _forms(family: Family) -> dict[str, str]:
    stan = family.stan
    forms = {"log_density": stan.log_density}
    if family.has_cdf:
        score = stan.score or f"normal_score({stan.log_cdf}, {stan.log_ccdf})"
        forms |= {"logcdf": stan.log_cdf, "logccdf": stan.log_ccdf, "score": score}
    if stan.has_rng:
        forms["draws_rng"] = stan.draws
    return forms


def _family_function(family: Family, form: str, text: str) -> str:
    outcome_type = "array[] int" if family.support.is_discrete else "vector"
    arguments = list(_typed_arguments(family))
    if form == "draws_rng":
        first = family.main.stan_name + ("[1]" if family.support.kind == "nominal" else "")
        returns, rows = outcome_type, f"rows({first})"
    else:
        returns, rows = "vector", "size(y)"
        arguments.insert(0, f"{outcome_type} y")
    statements = text.splitlines() if "\n" in text else [f"return {text};"]
    declarations = _declarations({"int N": rows, **family.stan.terms}, text)
    return _template().render(
        purpose=_PURPOSES[form],
        family=f"{family.name} ({family.latent})" if family.latent else family.name,
        signature=_signature(f"{returns} {family.stan.stem}_{form}", arguments),
        lines=[line for each in (*declarations, *statements) for line in _wrapped(each)],
    )


def _typed_arguments(family: Family) -> Iterator[str]:
    for name in family.stan_arguments:
        if name in family.needs:
            yield f"array[] int {name}"
        elif family.support.kind == "nominal" and name == family.main.stan_name:
            yield f"array[] vector {name}"
        else:
            yield f"vector {name}"


def _declarations(terms: dict[str, str], text: str) -> list[str]:
    """The declarations of the terms that the text needs, in order."""
    needed = set(_WORD.findall(text))
    lines: list[str] = []
    for key, value in reversed(terms.items()):
        if key.split()[-1] in needed:
            lines.insert(0, f"{key if ' ' in key else f'vector[N] {key}'} = {value};")
            needed.update(_WORD.findall(lines[0]))
    return lines


def _signature(head: str, arguments: list[str]) -> str:
    line = f"{head}({', '.join(arguments)})"
    return line if len(line) + 2 <= _WIDTH else f"{head}(\n    {', '.join(arguments)})"


def _wrapped(statement: str) -> list[str]:
    indent = " " * (len(statement) - len(statement.lstrip()) + 4)
    return textwrap.wrap(
        statement,
        _WIDTH - 2,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("stangen.templates", ""), undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template("family_function.stan.jinja")
