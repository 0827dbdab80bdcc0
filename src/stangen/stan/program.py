"""A Stan program while it is being written: its statements, its data, and where results are."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Effect
from stangen.library.stan_names import always_taken, free_name
from stangen.stan.formatting import printed, templates
from stangen.stan.library import function_names
from stangen.stan.tree import Declare, Statement, Verbatim

Start = Callable[[Mapping[str, Array], np.random.Generator | None], Any]
"""A sampled variable's value, from one point by result name. Without a generator, no jitter."""

SECTIONS = {
    "data": "",
    "prior_data": "Numbers in the priors, which stangen computes from the data.",
    "tuning_data": "A rough fit that guides the sampler. Any values here give the same posterior.",
    "transformed_data": "",
    "parameters": "",
    "cutpoints": "",
    "transformed_parameters": "",
    "model": "",
    "priors": "Priors",
    "default_priors": "Default priors",
    "hierarchy": "Group effects",
    "true_values": "Values that are missing, or measured with error",
    "likelihood": "Likelihood",
    "generated_quantities": "",
}
"""The parts of a program, each with its heading."""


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


class Identifiers:
    """Stan names for the user's: as close to them as Stan allows, and never twice the same."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._wanted: Counter[str] = Counter()
        self._taken = {*always_taken(), *function_names()}

    def get(self, key: Hashable, wanted: str) -> str:
        """The identifier of whatever `key` stands for, chosen on the first call."""
        if key not in self._given:
            self._given[key] = free_name(wanted, self._taken)
            self._taken.add(self._given[key])
        return self._given[key]

    def numbered(self, key: Hashable, wanted: str) -> str:
        """As `get`, for computed values. Those that want one name are told apart by numbers."""
        if key not in self._given:
            self._wanted[wanted] += 1
            count = self._wanted[wanted]
            self.get(key, f"{wanted}_{count}" if count > 1 else wanted)
        return self._given[key]

    def reserve(self, *names: str) -> None:
        self._taken.update(names)

    def named(self, wanted: str) -> str:
        """The identifier of one of the program's own variables, which its wanted name settles."""
        return self.get(("own", wanted), wanted)


@dataclass
class Program:
    names: Identifiers = field(default_factory=Identifiers)
    sections: dict[str, list[Statement]] = field(default_factory=lambda: {s: [] for s in SECTIONS})
    functions: list[str] = field(default_factory=list)
    """Those written for this program alone."""
    data: dict[str, Callable[[], Any]] = field(default_factory=dict)
    sampled: list[Sampled] = field(default_factory=list)
    results: dict[str, Location] = field(default_factory=dict)
    """Of each number, by its result name."""
    deviations: dict[Effect, Location] = field(default_factory=dict)
    is_threaded: bool = False
    """Its likelihood is split over threads."""
    _derived: set[str] = field(default_factory=set)

    def declare(
        self, name: str, kind: str, meaning: str, value: Callable[[], Any], section: str = "data"
    ) -> str:
        """Declares data, once. Its value is computed only if the data is asked for."""
        if name not in self.data:
            self.data[name] = value
            self.add(section, Declare(kind, name, remark=meaning))
        return name

    def derive(self, name: str, kind: str, value: str | None, meaning: str = "") -> str:
        """Declares transformed data, once."""
        if name not in self._derived:
            self._derived.add(name)
            self.add("transformed_data", Declare(kind, name, value, remark=meaning))
        return name

    def add(self, section: str, *statements: Statement) -> None:
        self.sections[section] += statements

    def drop_unused_data(self) -> None:
        """Passes declare data as they go, and some then take a route that does not read it."""
        uses = _words(line for lines in self.sections.values() for line in lines)
        # Later declarations go first, since they may be all that uses an earlier one.
        for section in ("transformed_data", "data"):
            for line in self.sections[section][::-1]:
                if isinstance(line, Declare) and uses[line.name] == 1:
                    self.sections[section].remove(line)
                    self.data.pop(line.name, None)
                    uses -= _words([line])

    def add_template(self, name: str, **context: Any) -> None:
        """Adds each block of a template to the section of the same name."""
        template = templates().get_template(name)
        for section, block in template.blocks.items():
            self.add(section, Verbatim("".join(block(template.new_context(context)))))


def _words(statements: Iterable[Statement]) -> Counter[str]:
    """How often their code has each name."""
    code = "\n".join(line.partition("//")[0] for line in printed([*statements]))
    return Counter(re.findall(r"\w+", code))


def from_template(name: str, /, **context: Any) -> Verbatim:
    return Verbatim(templates().get_template(name).render(context))
