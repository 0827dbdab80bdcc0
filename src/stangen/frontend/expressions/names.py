"""Decides what each name is: a column, a definition, a state or a parameter."""

import copy
import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from stangen.errors import StangenError, listing, nearest
from stangen.frontend.statements.literals import TRUTHS
from stangen.frontend.statements.sorting import Statements
from stangen.frontend.statements.targets import Target, names_a_parameter, read_target
from stangen.frontend.syntax import tree
from stangen.ir.family import FamilyParameter
from stangen.ir.pairs import respelled
from stangen.ir.table import MayBeLabels, Table, TableColumn
from stangen.ir.writing import column_text
from stangen.library.terms import TERMS
from stangen.tables.lacking import keep_hint
from stangen.tables.sources import NAME_SEPARATOR

Kind = Literal["column", "definition", "state", "parameter", "truth"]

_CONVENTIONAL = re.compile(
    "(alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|omicron|pi|rho"
    "|sigma|tau|upsilon|phi|chi|psi|omega|[\u03b1-\u03c9]"
    "|bias|intercept|slope|threshold|lapse|guess)[0-9]*"
)


def is_conventional(name: str) -> bool:
    """A name such as `alpha` or `bias`, which is a parameter without being declared."""
    return _CONVENTIONAL.fullmatch(name) is not None


@dataclass(frozen=True)
class Role:
    """The parameter of an outcome's family that a name stands for."""

    parameter: FamilyParameter
    outcome: str
    is_own: bool
    """It is the family's own, and not a named parameter that was passed to the family."""


class Names:
    """The names of one model. Its outcomes and its copula add theirs as they are read."""

    def __init__(
        self, statements: Statements, table: Table | None, cells_also_from: Collection[str] = ()
    ) -> None:
        self.statements, self.table = statements, table
        self.cells_also_from = cells_also_from
        """One of `links.CELL_RULES`."""
        self.columns = table.columns if table else {}
        self.outcome_columns: set[str] = set()
        self.column_vectors: set[tuple[str, ...]] = set()
        """The columns of each outcome that runs along several, once the model is finished."""
        self.roles: dict[str, Role] = {}
        self.margins: tuple[str, ...] = ()
        """The copula's outcomes, once they are read."""
        self.pairs: list[str] = []
        """The names of its correlations, if they have formulas."""
        self.allows_family_parameters = False
        """A prior may use them, and so may an expression about the finished model's results."""
        self.estimates: Collection[str] = ()
        """The result names that such an expression may use, such as b_block[post]."""
        self.formulas: dict[str, tuple[Target, tree.Node]] = {}
        self.links: dict[str, Target] = {}
        self.declared: dict[str, tree.Node] = dict(statements.declared)
        for formula in statements.formulas:
            for node in formula.targets:
                self._add_formula(read_target(node), formula.right)
        for node in [*statements.linked, *(n for p in statements.priors for n in p.targets)]:
            if names_a_parameter(node):
                self._declare(read_target(node))

    def _add_formula(self, target: Target, right: tree.Node) -> None:
        if target.name in self.formulas:
            cause = f"'{target.name}' has two formulas."
            raise StangenError(cause, target.node.span, "Join them into one.")
        self.formulas[target.name] = (target, right)
        self._declare(target)

    def _declare(self, target: Target) -> None:
        if self.is_defined(target.name):
            raise StangenError(
                f"'{target.name}' is defined elsewhere, so it cannot have a formula or a prior.",
                target.node.span,
                "Put the prior or the formula on the parameters that it is made of.",
            )
        self.declared.setdefault(target.name, target.node)
        if target.link is None:
            return
        first = self.links.setdefault(target.name, target)
        if not first.same_link(target):
            raise StangenError(
                f"'{target.name}' has two links, {first.node.text} and {target.node.text}.",
                target.node.span,
                "Write the same one in both places.",
            )

    def with_results(self, estimates: Collection[str]) -> "Names":
        """For an expression about the finished model."""
        names = copy.copy(self)
        names.allows_family_parameters, names.estimates = True, estimates
        return names

    @contextmanager
    def using_family_parameters(self) -> Iterator[None]:
        self.allows_family_parameters = True
        try:
            yield
        finally:
            self.allows_family_parameters = False

    def in_table(self, name: str) -> bool:
        return name in self.columns

    def is_column(self, name: str) -> bool:
        return self.in_table(name) or name in self.outcome_columns

    def is_reserved(self, name: str) -> bool:
        """It is a family's own parameter, such as `sigma`."""
        return name in self.roles and self.roles[name].is_own

    def respelled(self, name: str) -> str:
        """With the outcomes of a copula's pair in its order, unless the name is taken as it is."""
        is_taken = self.is_column(name) or self.is_defined(name) or name in self.declared
        return name if is_taken else respelled(name, self.margins)

    def is_defined(self, name: str) -> bool:
        return name in self.statements.definitions or name in self.statements.states

    def column(self, node: tree.Name, *, as_labels: bool = False) -> TableColumn | None:
        """The column of that name; None if it is an outcome yet to come, or there is no data."""
        if self.table and not self.is_column(node.name):
            raise self._no_column(node, could_be_parameter=False)
        column = self.columns.get(node.name)
        if column and column.doubt and not (as_labels and isinstance(column.doubt, MayBeLabels)):
            raise StangenError(column.doubt[0], node.span, column.doubt[1])
        return column

    def plain_column(
        self, node: tree.Name, what: str, *, as_labels: bool = False
    ) -> TableColumn | None:
        """For a place where only a column can stand."""
        if self.is_defined(node.name) and not node.backticked:
            raise StangenError(
                f"{what} must be a column, and the model defines '{node.name}'.",
                node.span,
                f"Add it to the data, and write `{node.name}` or remove the definition.",
            )
        return self.column(node, as_labels=as_labels)

    def kind(self, node: tree.Name) -> Kind:
        name = node.name
        is_own = self.is_reserved(name) or name in self.pairs
        if node.backticked or (is_own and self.is_column(name)):
            return "column"
        if name in self.statements.definitions:
            return "definition"
        if name in self.statements.states:
            return "state"
        if name in self.declared or self.is_reserved(name):
            self._refuse_column_with_prior(node)
            return "parameter"
        if self.is_column(name):
            return "column"
        if name in TRUTHS:
            return "truth"
        if is_conventional(name):
            self._refuse_near_column(node)
            if name == "pi":
                fix = "For the number, write pi(). For a parameter, add the line:\n  params pi"
                raise StangenError("'pi' could be the number, or a parameter.", node.span, fix)
            return "parameter"
        if self.table is not None:
            raise self._no_column(node, could_be_parameter=True)
        return "column"

    def is_parameter(self, node: tree.Node) -> bool:
        return isinstance(node, tree.Name) and self.kind(node) == "parameter"

    def is_intercept(self, node: tree.Node) -> bool:
        """brms's name for a formula's own intercept, unless something else has taken it."""
        is_taken = self.is_column("Intercept") or self.is_defined("Intercept")
        return node.text == "Intercept" and not is_taken

    def needs_parameter(self, *nodes: tree.Node) -> bool:
        """Whether a parameter is written in them, or in a definition or state that they use."""
        seen: set[str] = set()
        pending = list(nodes)
        while pending:
            for name in value_names(pending.pop()):
                kind = self.kind(name)
                if kind == "parameter":
                    return True
                if kind in ("definition", "state") and name.name not in seen:
                    seen.add(name.name)
                    pending += self._made_of(name.name)
        return False

    def _made_of(self, name: str) -> list[tree.Node]:
        if name in self.statements.definitions:
            return [self.statements.definitions[name].body]
        state = self.statements.states[name]
        return [state.start, state.update, *([state.otherwise] if state.otherwise else [])]

    def refuse_ambiguous(self, node: tree.Name) -> None:
        """For a column in a place where a parameter would be as natural."""
        name = node.name
        if node.backticked or self.is_reserved(name) or name in self.outcome_columns:
            return
        if is_conventional(name):
            raise StangenError(
                f"'{name}' could be the column of that name, or a parameter.",
                node.span,
                f"For the column, write `{name}`. For a parameter, add the line:\n  params {name}",
            )

    def _refuse_column_with_prior(self, node: tree.Name) -> None:
        name = node.name
        if self.is_column(name) and not is_conventional(name):
            if name in self.formulas:
                left = self.formulas[name][0].node.text
                fix = f"For a second outcome, name its family:\n  {left} | gaussian ~ ...\n"
            elif name in self.statements.declared or name in self.outcome_columns:
                fix = "For the column, remove this. "
            else:
                fix = f"A prior for the column's coefficient is written:\n  b_{name} ~ ...\n"
            raise StangenError(
                f"'{name}' is a column, but this makes it a parameter.",
                self.declared[name].span,
                fix + "For a parameter, choose another name.",
            )

    def _refuse_near_column(self, node: tree.Name) -> None:
        for column in self.columns:
            if _nearly_matches(node.name, column):
                raise StangenError(
                    f"'{node.name}' would be a parameter, but the data has a column '{column}'.",
                    node.span,
                    f"For the column, write `{column}`. For a parameter, add the line:\n"
                    f"  params {node.name}",
                )

    def _no_column(self, node: tree.Name, *, could_be_parameter: bool) -> StangenError:
        if result := nearest(node.text, self.estimates):
            fix = f"Did you mean {result}?{keep_hint(self.table)}"
            return StangenError(f"The fit has nothing named '{node.text}'.", node.span, fix)
        defined = [*self.statements.definitions, *self.statements.states, *self.declared]
        close = nearest(node.name, [*self.columns, *(defined if could_be_parameter else [])])
        columns = listing(self.columns, most=20)
        fix = f"Did you mean '{close}'?" if close else f"The columns are {columns}."
        is_compared = node.span.source[: node.span.start].rstrip().endswith(("==", "!=", "["))
        if is_compared and any(node.name in column.levels for column in self.columns.values()):
            fix = f'For the level, write "{node.name}" in quotes.'
        elif close and close != column_text(close):
            fix = f"Did you mean {column_text(close)}, in backticks?"
        if hint := keep_hint(self.table):
            fix += hint
        elif len(self.columns) == 1 or any(re.search("[,;|\t]", name) for name in self.columns):
            fix += f" {NAME_SEPARATOR}"
        if could_be_parameter:
            fix += f" If it is a parameter, add the line:\n  params {node.name}"
        return StangenError(f"No column named '{node.name}' in the data.", node.span, fix)


def _nearly_matches(name: str, column: str) -> bool:
    """Apart from case, a letter more or less at most; but `theta` is no misspelling of `eta`."""
    folded = column.casefold().strip("._ ")
    if is_conventional(folded):
        return folded == name
    return difflib.SequenceMatcher(None, name, folded).ratio() > 0.88


def value_names(node: tree.Node) -> list[tree.Name]:
    """The names in a node that stand for values, which the `sum` of `C(x, sum)` does not."""
    if isinstance(node, tree.Name):
        return [node]
    if tree.is_call(node, "mm"):
        return [name for member in node.arguments for name in value_names(member)]
    has_options = tree.is_call(node, "gr", "scale", *TERMS)
    children = node.children[:1] if has_options else node.children
    if tree.is_call(node, *(name for name, kind in TERMS.items() if kind.expansion == "added")):
        children = (*node.arguments, *filter(None, [node.keywords.get("by")]))
    return [name for child in children for name in value_names(child)]
