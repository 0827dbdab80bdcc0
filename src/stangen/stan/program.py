"""A Stan program while it is being written: its blocks' lines, its data, and where results are."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from stangen.ir.arrays import Array
from stangen.stan.identifiers import Identifiers

Start = Callable[[Mapping[str, Array], np.random.Generator | None], Any]
"""A sampled variable's value, from one point by result name. Without a generator, no jitter."""

SECTIONS = (
    "functions",
    "data",
    "prior_data",
    "tuning_data",
    "transformed_data",
    "parameters",
    "transformed_parameters",
    "priors",
    "default_priors",
    "hierarchy",
    "generated_quantities",
)


@dataclass(frozen=True)
class Sampled:
    """A variable of the `parameters` block."""

    name: str
    start: Start
    unconstrained: Callable[[], tuple[str | float, ...]]
    """For each unconstrained number, the result name whose variance it has, or that variance."""


@dataclass(frozen=True)
class Location:
    """Where a result is among the saved variables."""

    variable: str
    index: tuple[int | slice, ...] = ()

    def read(self, variables: Mapping[str, Array]) -> Array:
        return variables[self.variable][(slice(None), slice(None), *self.index)]


@dataclass
class Program:
    names: Identifiers = field(default_factory=Identifiers)
    sections: dict[str, list[str]] = field(default_factory=lambda: {name: [] for name in SECTIONS})
    data: dict[str, Callable[[], Any]] = field(default_factory=dict)
    sampled: list[Sampled] = field(default_factory=list)
    results: dict[str, Location] = field(default_factory=dict)
    """Of each number, and of each effect's deviations by the name of its sd with 'r:' in front."""

    def declare(
        self, name: str, kind: str, meaning: str, value: Callable[[], Any], section: str = "data"
    ) -> str:
        """Declares data, once. Its value is computed only if the data is asked for."""
        if name not in self.data:
            self.data[name] = value
            self.sections[section].append(f"{kind} {name};  // {comment(meaning)}")
        return name

    def add(self, section: str, *lines: str) -> None:
        self.sections[section] += lines

    def add_once(self, section: str, line: str) -> None:
        if line not in self.sections[section]:
            self.add(section, line)

    def add_template(self, name: str, **context: Any) -> None:
        """Adds each block of a template to the section of the same name."""
        template = templates().get_template(name)
        for section, block in template.blocks.items():
            self.add(section, *lines_of("".join(block(template.new_context(context)))))


def comment(text: str) -> str:
    """Users' text, made unable to end the comment that holds it."""
    return re.sub(r"[^\S ]|[\x00-\x1f\x7f-\x9f]", " ", text).rstrip()


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


@functools.cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("stangen.templates", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = comment
    return environment
