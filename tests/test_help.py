"""`help()` on every public name says what it does, explains each option and gives an example."""

import ast
import functools
import inspect
import re
from typing import Unpack, get_args, get_origin

import pytest

import stangen
from stangen.analysis.cross_validation.loo import Loo
from stangen.posterior.diagnostics import Diagnostics
from stangen.present.checks import Check

NAMES = {
    **{name: getattr(stangen, name) for name in stangen.__all__},
    **{f"plots.{name}": getattr(stangen.plots, name) for name in stangen.plots.__all__},
}
FUNCTIONS = {name: x for name, x in NAMES.items() if inspect.isfunction(x)}
RETURNED = [inspect.signature(x).return_annotation for x in FUNCTIONS.values()]
OWN = [
    x
    for kind in RETURNED
    for x in get_args(kind) or [kind]
    if inspect.isclass(x) and x.__module__.startswith("stangen.")
]
RESULTS = [stangen.Fit, Check, Loo, Diagnostics, *OWN]
MEMBERS = {
    f"{owner.__name__}.{name}": member
    for owner in [stangen.Model, *RESULTS]
    for name, member in inspect.getmembers(owner)
    if not name.startswith("_")
}
CALLED = FUNCTIONS | {
    name: x for name, x in MEMBERS.items() if inspect.isroutine(x) and callable(x)
}
CALLED["Model"] = stangen.Model
DESCRIBED = {
    **{name: x for name, x in NAMES.items() if name != "__version__"},
    **{owner.__name__: owner for owner in RESULTS},
    **{n: x for n, x in MEMBERS.items() if isinstance(x, property | functools.cached_property)},
    **CALLED,
}


def sections(documented):
    """The text under each heading of a NumPy docstring."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("name", DESCRIBED)
def test_it_has_a_summary(name):
    documented = DESCRIBED[name]
    text = documented.__doc__ if inspect.isclass(documented) else inspect.getdoc(documented)
    assert (text or "").strip().partition("\n")[0].endswith(".")


def options_of(called):
    """Those of `**options: Unpack[Keys]` are its keys."""
    for name, parameter in inspect.signature(called).parameters.items():
        if get_origin(parameter.annotation) is Unpack:
            yield from get_args(parameter.annotation)[0].__annotations__
        elif name != "self":
            yield name


@pytest.mark.parametrize("name", CALLED)
def test_every_option_is_explained(name):
    found = sections(CALLED[name])
    text = found.get("Parameters", "") + found.get("Other Parameters", "")
    entries = re.findall(r"^(\S.*)\n +\S", text, re.MULTILINE)
    explained = [n.strip(" *") for entry in entries for n in entry.partition(" : ")[0].split(",")]
    assert sorted(explained) == sorted(options_of(CALLED[name]))


@pytest.mark.parametrize("name", CALLED)
def test_it_says_what_it_returns_and_gives_an_example(name):
    called, found = CALLED[name], sections(CALLED[name])
    if inspect.signature(called).return_annotation is not None:
        assert found.get("Returns", "").strip()
    code = re.findall(r"^(?:>>>|\.\.\.) (.*)", found.get("Examples", ""), re.MULTILINE)
    assert code
    ast.parse("\n".join(code))


def test_fit_takes_the_options_of_the_model_and_of_its_sampler():
    def options(called):
        return {
            p.name: p.default
            for p in inspect.signature(called).parameters.values()
            if p.kind is p.KEYWORD_ONLY
        }

    assert options(stangen.fit) == options(stangen.Model) | options(stangen.Model.fit)
