"""A study's output folder: which study it belongs to, and the fits that have finished."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stangen.errors import StangenError, listing
from stangen.files import atomic_write
from stangen.model import Model
from stangen.workflow.tasks import Key, Record


class Folder:
    """`study` holds everything that the fits depend on, under names that the user would know."""

    def __init__(self, path: str | os.PathLike[str], study: Mapping[str, Any]) -> None:
        self.path = make_folder(path)
        manifest = self.path / "study.json"
        wanted = json.loads(json.dumps(study, default=str))
        if manifest.exists():
            self._require_same(_read(manifest) or {}, wanted)
        elif any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise StangenError(
                f"The folder '{path}' holds other files, which the study could overwrite.",
                fix="Give a new or empty folder.",
            )
        else:
            _write(manifest, wanted)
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
        record = _read(self._file(key))
        return record if record and record.get("rows") else None

    def keep(self, key: Key, record: Record) -> None:
        _write(self._file(key), record)


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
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
        "data": table_digest(model.data),
    }


def table_digest(table: pd.DataFrame) -> str:
    declared = [list(c.cat.categories) for _, c in table.select_dtypes("category").items()]
    return _digest(repr(declared) + table.to_csv(index=False, lineterminator="\n"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _read(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _write(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1), encoding="utf-8")
