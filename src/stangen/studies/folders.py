"""A study's output folder: which study it belongs to, and the fits that have finished."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stangen.errors import StangenError, listing
from stangen.files.csv_text import exact_csv_text
from stangen.files.writing import read_json, write_json
from stangen.model import Model
from stangen.studies.result_files import ResultFiles
from stangen.studies.tasks import Key, Record


class Folder:
    """`study` holds everything that the fits depend on, under names that the user would know."""

    def __init__(self, path: str | os.PathLike[str], study: Mapping[str, Any]) -> None:
        self.path = make_folder(path)
        manifest = self.path / "study.json"
        wanted = json.loads(json.dumps(study, default=str))
        if manifest.exists():
            self._require_same(read_json(manifest) or {}, wanted)
            ResultFiles(self.path).require_unchanged()
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise StangenError(
                f"The folder '{path}' holds other files, which the study could overwrite.",
                fix="Give a new or empty folder.",
            )
        else:
            write_json(manifest, wanted)
        make_folder(self.path / "fits")

    def _require_same(self, found: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        if different := [name for name in wanted if found.get(name) != wanted[name]]:
            what = "kind" if "kind" in different else listing(different)
            raise StangenError(
                f"The folder '{self.path}' holds a different study: they differ in {what}.",
                fix="Give a new folder. To resume that study, repeat what its study.json lists.",
            )

    def _file(self, key: Key) -> Path:
        return self.path / "fits" / f"{'-'.join(map(str, key))}.json"

    def finished(self, key: Key) -> Record | None:
        """A fit that failed is tried again, since the cause may have been the machine."""
        record = read_json(self._file(key))
        return record if record and record.get("rows") else None

    def keep(self, key: Key, record: Record) -> None:
        path = self._file(key)
        if path.is_symlink():  # whatever it leads to is not the study's
            path.unlink()
        write_json(path, record)


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(os.path.expanduser(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StangenError(
            f"Cannot make the folder '{path}': {error.strerror}.", fix="Choose another place."
        ) from None
    return folder


def identity(model: Model) -> dict[str, Any]:
    """What tells one model from another, for a study's manifest."""
    return {
        "text": model.compiled.source.whole_text,
        "default priors": _digest(repr(model.default_priors)),
        "parameterization": model.parameterization,
        "optimize": model.compiled.planner.strategy.optimize,
        "data": table_digest(model.data),
    }


def table_digest(table: pd.DataFrame) -> str:
    declared = [list(c.cat.categories) for _, c in table.select_dtypes("category").items()]
    return _digest(repr(declared) + exact_csv_text(table))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
