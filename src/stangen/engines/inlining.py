"""Keeps stanli's compiler from inlining a program's vector functions.

It would paste an argument's expression at each use, so that each copy has a gradient of its own,
and would take most of a build's time over it. It passes over an overloaded function, whose
arguments stanli then computes once.
"""

import re

_OPENING = re.compile(r"^functions \{", re.MULTILINE)
_VECTOR_FUNCTION = re.compile(r"^ *(?:array\[,*\] )?vector (\w+)\(", re.MULTILINE)


def for_stanli(code: str) -> str:
    """The same program, line for line, with an unused overload of each vector function."""
    names = dict.fromkeys(_VECTOR_FUNCTION.findall(code))
    overloads = "".join(f" real {name}(int unused) {{ return 0; }}" for name in names)
    return _OPENING.sub(lambda opening: opening[0] + overloads, code, count=1)
