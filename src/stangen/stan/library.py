"""The Stan functions that a program may call: the families' own, and the function files."""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.resources import files

from stangen.ir.family import Family
from stangen.library.families import every_record
from stangen.stan.decided_functions import decided_writers
from stangen.stan.family_functions import family_function
from stangen.stan.formatting import templates

Writers = dict[str, Callable[[], str]]
"""For each function's name, what writes its source."""

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_CALL = re.compile(r"\b([A-Za-z]\w*)\s*\(")
_VERSIONS = {
    "": {"varying": False, "times": "*", "over": "/"},
    "_varying": {"varying": True, "times": ".*", "over": "./"},
}
"""By the end of its name: a template's function for one matrix, and for one matrix a row."""


def definitions(
    code: str, families: Iterable[Family] = (), *, is_optimized: bool = False
) -> list[str]:
    """The source of each function that the Stan text calls, directly or not, callees first.

    `families` are a model's own records, which need not be in the registry. With `is_optimized`,
    their log densities call the quick twins.
    """
    writers = _known_writers() | _family_writers(families, is_optimized=is_optimized)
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
        elif file.name.endswith(".stan.jinja"):
            writers |= _template_writers(file.name.removesuffix(".stan.jinja"))
    writers |= _template_writers("copula_pattern", quick="quick_")
    return writers


def _template_writers(stem: str, *, quick: str = "") -> Writers:
    """`quick` starts their names, and those of the functions with quick twins that they call."""
    write = partial(_version, f"{stem}.stan.jinja", quick=quick)
    return {f"{quick}{stem}{end}": partial(write, end=end, **own) for end, own in _VERSIONS.items()}


def _version(file: str, **context: object) -> str:
    return templates().get_template(f"functions/{file}").render(context)


def _family_writers(families: Iterable[Family], *, is_optimized: bool = False) -> Writers:
    writers: Writers = {}
    for family in families:
        for form in [*family.forms, "draws_rng"] if family.stan.has_rng else family.forms:
            write = partial(family_function, family, form, is_optimized=is_optimized)
            writers[f"{family.stan.stem}_{form}"] = write
        writers |= {f"{family.stan.stem}_{f}": w for f, w in decided_writers(family).items()}
    return writers
