"""The words on the figures of a check of an expression."""

from collections.abc import Mapping
from typing import Any

from stangen.analysis.checks.expression_check import Comparison
from stangen.analysis.checks.expression_statistics import Statistic
from stangen.analysis.options import level_text


def cell_title(levels: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}{' ' if name.isidentifier() else ': '}{level_text(level)}"
        for name, level in levels.items()
    )


def statistic_title(found: Comparison, statistic: Statistic) -> str:
    names = {"mean": "share", "sum": "count"} if found.is_truth else {}
    title = f"{names.get(statistic.name, statistic.name)} of {found.text}"
    return "rows" if statistic.name == "count" else title
