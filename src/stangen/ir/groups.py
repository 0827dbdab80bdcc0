"""A grouping of the rows, by one column or several."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    columns: tuple[str, ...]
    is_multiple: bool = False
    """Each column holds a level, and a row belongs to all of them. Otherwise they make one."""
    pool: "Group | None" = None
    """Of one column of such a group: that group, whose levels it shares."""

    @property
    def name(self) -> str:
        return "mm" + "".join(self.columns) if self.is_multiple else ":".join(self.columns)

    @property
    def members(self) -> tuple["Group", ...]:
        """Each gives a row one of its levels."""
        if not self.is_multiple:
            return (self,)
        return tuple(Group((column,), pool=self) for column in self.columns)
