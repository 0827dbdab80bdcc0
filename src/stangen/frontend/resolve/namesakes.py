"""Lags and scalings are kept under their text, which a column and a definition may share."""

from collections.abc import Iterable, Iterator

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.ir.writing import written


def namesake_errors(spec: Spec, roots: Iterable[ex.Expr]) -> Iterator[StangenError]:
    """For lag(x) beside lag(`x`), where x is also a definition or a parameter."""
    first: dict[str, set[ex.Expr]] = {}
    for part in spec.walk(roots):
        if isinstance(part, ex.Lag | ex.Standardized):
            inside = filter(None, [part.of, part.start] if isinstance(part, ex.Lag) else [part])
            names = {e for e in ex.parts(*inside) if e != part and not isinstance(e, ex.Call)}
            if first.setdefault(written(part), names) != names:
                yield StangenError(
                    f"{written(part)} is used both of a column and of something else that has "
                    "the column's name.",
                    part.span,
                    "Rename the definition, state or parameter.",
                )
