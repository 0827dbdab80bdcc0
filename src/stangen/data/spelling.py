"""How a number's cell is written, which matters where it is a label."""

from stangen.ir.table import Level
from stangen.ir.writing import label


def is_plain(cell: str, value: float) -> bool:
    """Whether the number says all that the cell does, as for 2.0 and 1,5 but not for 1.10."""
    return cell.replace(",", ".").removesuffix(".0") in (label(value), "-0")


def number_in(text: Level) -> float | None:
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return None
