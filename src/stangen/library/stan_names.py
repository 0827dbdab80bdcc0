"""The names that Stan allows: as close to the user's as they can be."""

import re
import unicodedata
from collections.abc import Container
from functools import cache
from importlib.resources import files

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
# The members of the C++ class that CmdStan makes of a program, and the types that it names.
_MEMBERS = """
constrained_param_names get_constrained_sizedtypes get_dims get_param_names
get_unconstrained_sizedtypes log_prob log_prob_impl model_base_crtp model_compile_info model_model
model_name size_t transform_inits transform_inits_impl unconstrain_array unconstrain_array_impl
unconstrained_param_names write_array write_array_impl
"""
# The C preprocessor replaces a macro's name wherever it stands.
_MACRO = re.compile(
    r"""
    (?![KLNS]_|[A-Z]\d+$)[A-Z0-9_]{4,}     # capitals, but for our own N_ID and an item such as Q101
    | (BOOST|EIGEN|FILE|STAN|SYS)_\w+      # the libraries' prefixes
    | M_[A-Z0-9_]+(l|f\d*x?)?              # constants, in each precision
    | (PRI|SCN)[bdiouxX][A-Z0-9]+          # formats of integers
    | S_I[FRWX][A-Z]{2,}                   # modes of files
    """,
    re.VERBOSE,
)
# Those that follow no rule, on Linux, macOS and Windows.
_OTHER_MACROS = """
BSD EIO EOF FAR I IN L_INCR L_SET L_XTND L_ctermid L_cuserid L_tmpnam NAN OUT P_tmpdir booleantype
chkder_factor chkder_log10e environ errno far i386 interface linux math_errhandling near
sa_handler sa_sigaction sched_priority si_addr si_band si_pid si_status si_uid si_value st_atime
st_ctime st_mtime stderr stdin stdout sunbooleantype unix w_coredump w_retcode w_stopsig w_stopval
w_termsig
"""
_SUFFIXES = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_cdf", "_lcdf", "_lccdf", "_rng", "_lp")
_FORMS: tuple[str, ...] = ("log_density", "logcdf", "logccdf", "score", "draws_rng")
_FORMS += ("decided_tails", "settled", "logheight", "middle", "logdecision", "logtail", "lognever")


@cache
def always_taken() -> frozenset[str]:
    """The reserved words, and the names of the function files."""
    found = (file.name for file in files("stangen.templates").joinpath("functions").iterdir())
    words = (_RESERVED + _MEMBERS + _OTHER_MACROS).split()
    return frozenset([*words, *(name.removesuffix(".stan") for name in found)])


def functions_of(*stems: str) -> list[str]:
    """The names that the Stan functions of these families may have."""
    return [f"{stem}_{form}" for stem in stems for form in _FORMS]


def free_name(wanted: str, taken: Container[str]) -> str:
    base = name = _spelled(wanted)
    if _MACRO.fullmatch(base):
        base = name = f"{base}_value"
    elif base in taken or base.endswith((*_SUFFIXES, "_jacobian")):
        name = f"{base}_value"
    number = 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
        if _MACRO.fullmatch(name):
            name = f"{base}_value_{number}"
    return name


def _spelled(name: str) -> str:
    letters = []
    for character in unicodedata.normalize("NFKD", name.replace("ß", "ss")):
        described = unicodedata.name(character, "")
        if described.startswith("GREEK") and " LETTER " in described:
            letters.append(described.split()[-1].lower())
        elif not unicodedata.combining(character):
            letters.append(character)
    plain = re.sub(r"_*[^A-Za-z0-9_][^A-Za-z0-9]*", "_", "".join(letters))[:60].strip("_")
    return plain if plain[:1].isalpha() else f"x{plain}"
