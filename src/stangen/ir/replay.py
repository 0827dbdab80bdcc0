"""What a model takes over from an earlier one, instead of deciding it again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from stangen.ir.layout import Encoding
from stangen.ir.table import Level
from stangen.ir.variables import Prior


@dataclass(frozen=True)
class ColumnType:
    """How a model read one column. `TableColumn` explains the fields."""

    kind: Literal["number", "boolean", "text"]
    levels: tuple[Level, ...]
    declared: bool
    ordered: bool


@dataclass(frozen=True, eq=False)
class Replay:
    """What is None is decided anew."""

    encoding: Encoding | None = None
    """What was learned from the table. Such a model was accepted once, and is not checked again."""
    default_priors: Mapping[str, Prior] | None = None
    column_types: Mapping[str, ColumnType] | None = None
    """The table is then a frame that a model has read before, and is not questioned again."""
    is_from_file: bool = False
    """The model is a saved fit's, whose table is saved again as it is."""
