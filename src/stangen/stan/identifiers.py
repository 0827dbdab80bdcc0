"""Stan names for the user's names: as close to them as Stan allows, and never twice the same."""

from collections.abc import Hashable

from stangen.library.stan_names import always_taken, free_name
from stangen.stan.library import function_names


class Identifiers:
    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*always_taken(), *function_names()}

    def get(self, key: Hashable, wanted: str) -> str:
        """The identifier of whatever `key` stands for, chosen on the first call."""
        if key not in self._given:
            self._given[key] = free_name(wanted, self._taken)
            self._taken.add(self._given[key])
        return self._given[key]

    def reserve(self, *names: str) -> None:
        self._taken.update(names)

    def named(self, wanted: str) -> str:
        """The identifier of one of the program's own variables, which its wanted name settles."""
        return self.get(("own", wanted), wanted)
