"""What tells one piece of work from another, so that only the same one is resumed."""

import hashlib
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stangen.files.csv_text import exact_csv_text
from stangen.posterior.fitted_model import WithTable


def identity(model: WithTable, columns: list[str] | None = None) -> dict[str, Any]:
    """Of a model, under names that the user would know. By default, every column counts."""
    return {
        "text": model.compiled.source.whole_text,
        "default priors": digest(repr(model.compiled.default_priors).encode()),
        "parameterization": model.compiled.planner.parameterization,
        "optimize": model.compiled.planner.strategy.optimize,
        "data": table_digest(model.data if columns is None else model.data[columns]),
        **{
            f"table {name}": digest(repr(table.labels).encode() + table.values.tobytes())
            for name, table in model.compiled.source.tables.items()
        },
    }


def differences(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    return [name for name in wanted if found.get(name) != wanted[name]]


def table_digest(table: pd.DataFrame) -> str:
    declared = [list(c.cat.categories) for _, c in table.select_dtypes("category").items()]
    return digest(f"{declared!r}{exact_csv_text(table)}".encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
