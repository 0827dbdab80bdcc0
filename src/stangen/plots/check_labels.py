"""The words on the figures of a check of an expression."""

from collections.abc import Mapping
from typing import Any

from stangen.analysis.cell_statistics import Statistic
from stangen.analysis.options import level_text


def cell_title(levels: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}{' ' if name.isidentifier() else ': '}{level_text(level)}"
        for name, level in levels.items()
    )


def statistic_title(text: str, statistic: Statistic) -> str:
    return "rows" if statistic.name == "count" else f"{statistic.name} of {text}"
