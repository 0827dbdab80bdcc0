"""`cbind(...)` on the left of an outcome: columns that share out a total."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.errors import StangenError, counted, listing
from stangen.frontend.expressions.names import value_names
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.family import Family
from stangen.ir.table import TableColumn


@dataclass(frozen=True)
class Cbind:
    call: tree.Call
    columns: tuple[tree.Name, ...]
    """One for each entry; or in `cbind(k, n - k)`, only k."""
    total: tuple[tuple[int, tree.Node], ...] = ()
    """In that case, the signed terms of n."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)


def read_cbind(call: tree.Call) -> Cbind:
    entries = [tree.unbracketed(entry) for entry in call.arguments]
    if call.keywords or not 2 <= len(entries) <= limits.CBIND_COLUMNS:
        cause = f"cbind() lists from 2 to {limits.CBIND_COLUMNS} columns, without labels."
        raise StangenError(cause, call.span, "Write cbind(hits, misses), or cbind(k1, k2, k3).")
    columns = tuple(entry for entry in entries if isinstance(entry, tree.Name))
    if len(columns) == len(entries):
        return Cbind(call, columns)
    if len(entries) == 2 and columns:
        (count,), (rest,) = columns, (entry for entry in entries if entry is not columns[0])
        terms = tree.signed_terms(rest)
        own = [(s, t) for s, t in terms if count.name in (n.name for n in value_names(t))]
        is_taken = len(own) == 1 and own[0][0] < 0 and isinstance(own[0][1], tree.Name)
        if is_taken and len(terms) > 1:
            return Cbind(call, columns, tuple(term for term in terms if term[1] is not own[0][1]))
    raise StangenError(
        "Each entry of cbind() is a column, but for the n - k of cbind(k, n - k).",
        next(entry for entry in entries if not isinstance(entry, tree.Name)).span,
        "Compute it as a column of the data.",
    )


def check_family(cbind: Cbind | None, family: Family, target: tree.Node) -> None:
    """A family has one column on its left, or several, or successes and failures."""
    if family.of_one_column and cbind is None:
        other = "categorical" if family.support.is_discrete else "beta"
        raise StangenError(
            f"The {family.name} family describes several columns.",
            target.span,
            f"List them: cbind(y1, y2, y3). For one column, use {other}.",
        )
    if cbind is None:
        return
    if family.of_one_column and cbind.total:
        cause = f"The {family.name} family needs a column for each entry of cbind()."
        raise StangenError(cause, target.span, "Compute it as a column of the data.")
    if not family.of_one_column and ("trials" not in family.needs or cbind.names[2:]):
        raise StangenError(
            f"The {family.name} family cannot describe these "
            f"{counted(len(cbind.call.arguments), 'column')}.",
            target.span,
            which_family(cbind),
        )


def total_note(cbind: Cbind, columns: Mapping[str, TableColumn]) -> str | None:
    """Of `cbind(k, n)`, where n looks like the total and not like the failures."""
    if len(cbind.names) != 2 or not {*cbind.names} <= columns.keys():
        return None
    k, n = (columns[name].values for name in cbind.names)
    k, n = (values[~np.isnan(k + n)] for values in (k, n))
    if not k.size or np.ptp(n) > 0 or np.ptp(k) == 0 or (k > n).any():
        return None
    one, other = (column.text for column in cbind.columns)
    return (
        f"{cbind.call.text} takes {other} as the failures, though it is {n[0]:g} on every row and "
        f"never below {one}. If it is the total, write cbind({one}, {other} - {one})."
    )


def which_family(cbind: Cbind) -> str:
    pair = "" if cbind.names[2:] else " For successes and failures, use binomial."
    return (
        f"For counts in categories, write:\n  {cbind.call.text} | multinomial ~ ...\n"
        f"For shares that add up to 1, use dirichlet.{pair} For separate outcomes, give "
        f"{listing(cbind.names)} a line each."
    )


def joined_name(columns: tuple[str, ...]) -> str:
    """Of an outcome that runs along its columns, and of that dimension."""
    return "_".join(columns)


def along_columns(name: str, columns: tuple[str, ...], entries: list[ex.Expr]) -> ex.Pick:
    return ex.Pick(name, (ex.Each((joined_name(columns),)), *entries))
