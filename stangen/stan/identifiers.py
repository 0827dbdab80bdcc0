"""Stan names for the user's names: as close to them as Stan allows, and never twice the same."""

import re
import unicodedata
from collections.abc import Hashable

from stangen.stan.library import function_names

_RESERVED = frozenset(
    ["array", "auto", "break", "cholesky_factor_corr", "cholesky_factor_cov", "column_stochastic_matrix", "complex", "complex_matrix", "complex_row_vector", "complex_vector", "context", "continue", "corr_matrix", "cov_matrix", "data", "else", "export", "extern", "false", "fatal_error", "for", "functions", "generated", "get_lp", "if", "in", "increment_log_prob", "int", "jacobian", "lower", "matrix", "model", "multiplier", "offset", "ordered", "parameters", "positive_ordered", "print", "profile", "quantities", "real", "reject", "repeat", "return", "row_stochastic_matrix", "row_vector", "simplex", "static", "struct", "sum_to_zero_matrix", "sum_to_zero_vector", "target", "then", "transformed", "true", "tuple", "typedef", "unit_vector", "until", "upper", "var", "vector", "void", "while", "alignas", "alignof", "and", "and_eq", "asm", "bitand", "bitor", "bool", "case", "catch", "char", "class", "compl", "concept", "const", "const_cast", "consteval", "constexpr", "constinit", "decltype", "default", "delete", "do", "double", "dynamic_cast", "enum", "explicit", "float", "friend", "fvar", "goto", "inline", "long", "mutable", "namespace", "new", "noexcept", "not", "not_eq", "nullptr", "operator", "or", "or_eq", "private", "protected", "public", "register", "reinterpret_cast", "requires", "short", "signed", "sizeof", "stan", "static_assert", "static_cast", "std", "switch", "template", "this", "thread_local", "throw", "try", "typeid", "typename", "union", "unsigned", "using", "virtual", "volatile", "wchar_t", "xor", "xor_eq", "Eigen", "e", "pi", "sqrt2", "log2", "log10", "positive_infinity", "negative_infinity", "not_a_number", "machine_precision", "N", "k", "n", "t", "now"]
)
_SUFFIXES = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_cdf", "_lcdf", "_lccdf", "_rng", "_lp")


class Identifiers:
    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*_RESERVED, *function_names()}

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
