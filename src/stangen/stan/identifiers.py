"""Stan names for the user's names: as close to them as Stan allows, and never twice the same."""

import re
import unicodedata
from collections.abc import Hashable

from stangen.stan.library import function_names

# Words that Stan or C++ keep for themselves, and the names of the templates' loop variables.
_RESERVED = """
alignas alignof and and_eq array asm auto bitand bitor bool break case catch char
cholesky_factor_corr cholesky_factor_cov class column_stochastic_matrix compl complex complex_matrix
complex_row_vector complex_vector concept const const_cast consteval constexpr constinit context
continue corr_matrix cov_matrix data decltype default delete do double dynamic_cast e Eigen else
enum explicit export extern false fatal_error float for friend functions fvar generated get_lp goto
if in increment_log_prob inline int jacobian k log10 log2 long lower machine_precision matrix model
multiplier mutable n N namespace negative_infinity new noexcept not not_a_number not_eq now nullptr
offset operator or or_eq ordered parameters pi positive_infinity positive_ordered print private
profile protected public quantities real register reinterpret_cast reject repeat requires return
row_stochastic_matrix row_vector short signed simplex sizeof sqrt2 stan static static_assert
static_cast std struct sum_to_zero_matrix sum_to_zero_vector switch t target template then this
thread_local throw transformed true try tuple typedef typeid typename union unit_vector unsigned
until upper using var vector virtual void volatile wchar_t while xor xor_eq
"""
_SUFFIXES = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_cdf", "_lcdf", "_lccdf", "_rng", "_lp")


class Identifiers:
    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*_RESERVED.split(), *function_names()}

    def get(self, key: Hashable, wanted: str) -> str:
        """The identifier of whatever `key` stands for, chosen on the first call."""
        if key not in self._given:
            base = name = _spelled(wanted)
            if base in self._taken or base.endswith((*_SUFFIXES, "_jacobian")):
                name = f"{base}_value"
            number = 1
            while name in self._taken:
                number += 1
                name = f"{base}_{number}"
            self._given[key] = name
            self._taken.add(name)
        return self._given[key]

    def reserve(self, *names: str) -> None:
        self._taken.update(names)

    def named(self, wanted: str) -> str:
        """The identifier of one of the program's own variables, which its wanted name settles."""
        return self.get(("own", wanted), wanted)


def _spelled(name: str) -> str:
    letters = []
    for character in unicodedata.normalize("NFKD", name.replace("ß", "ss")):
        described = unicodedata.name(character, "")
        if described.startswith("GREEK") and " LETTER " in described:
            letters.append(described.split()[-1].lower())
        elif not unicodedata.combining(character):
            letters.append(character)
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", "".join(letters))[:60].strip("_")
    return plain if plain[:1].isalpha() else f"x{plain}"
