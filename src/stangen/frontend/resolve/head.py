"""An outcome's statement, taken apart but not yet resolved."""

from dataclasses import dataclass, field

from stangen.frontend.resolve.statements import is_outright
from stangen.frontend.syntax import tree
from stangen.library.families import Family


@dataclass
class Part:
    """One family of an outcome, with the arguments that the text gives it."""

    family: Family
    given: dict[str, tree.Node] = field(default_factory=dict)
    weight: tree.Node | None = None


@dataclass
class Head:
    statement: tree.Tilde
    column: tree.Name
    additions: dict[str, tree.Call]
    parts: list[Part] = field(default_factory=list)
    link: str | None = None
    """The link, if it was written."""
    by: tree.Node | None = None
    note: str | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_outright(self) -> bool:
        return is_outright(self.statement.right)

    def left(self, family: str | None = None) -> str:
        """The left of the `~`, with its additions and another family or none."""
        after = [*([family] if family else []), *(call.text for call in self.additions.values())]
        target = self.statement.targets[0].text
        return f"{target} | {' + '.join(after)}" if after else target

    @property
    def decision(self) -> tree.Node | None:
        return self.additions["dec"].children[0] if "dec" in self.additions else None
