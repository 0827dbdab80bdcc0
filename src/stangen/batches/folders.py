"""A study's output folder: which study it belongs to, its finished fits, and its results."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stangen.batches.tasks import Key, Record
from stangen.errors import StangenError, listing
from stangen.files.csv_text import exact_csv_text
from stangen.files.writing import atomic_write, read_json, write_json
from stangen.posterior.fitted_model import WithTable

_RECORD = ".stangen-results.json"


class Folder:
    """`study` holds everything that the fits depend on, under names that the user would know."""

    def __init__(self, path: str | os.PathLike[str], study: Mapping[str, Any]) -> None:
        self.path = _make_folder(path)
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
        _make_folder(self.path / "fits")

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


class ResultFiles:
    """A study's tables and figures in a folder. They replace only what that study wrote before.

    A hidden file keeps whose results the folder holds, and the digest of each one.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = _make_folder(folder)
        record = read_json(self._folder / _RECORD) or {}
        self._owner: str | None = record.get("study")
        self._digests: dict[str, list[str]] = record.get("files", {})

    def require_unchanged(self) -> None:
        self._require_own(list(self._digests))

    def claim(self, owner: str, names: Iterable[str]) -> None:
        """Refuses unless each of the files is absent, or is as `owner` wrote it."""
        if owner != self._owner:
            self._owner, self._digests = owner, {}
        self._require_own(names)

    def hand_over(self, owner: str) -> None:
        """For a study that was resumed, whose results follow on from those in the folder."""
        self._owner = owner
        self._record()

    def write(self, name: str, content: bytes) -> None:
        # The digest goes first and the older ones stay, so an interruption disowns no file.
        self._digests[name] = sorted({*self._digests.get(name, ()), _digest(content)})
        self._record()
        with atomic_write(self._folder / name) as temporary:
            temporary.write_bytes(content)

    def _record(self) -> None:
        write_json(self._folder / _RECORD, {"study": self._owner, "files": self._digests})

    def _require_own(self, names: Iterable[str]) -> None:
        if foreign := [name for name in names if self._is_foreign(name)]:
            raise StangenError(
                f"The study would overwrite {listing(foreign)} in '{self._folder}', which it did "
                "not write, or which changed since.",
                fix="Give another folder, or move those files away.",
            )

    def _is_foreign(self, name: str) -> bool:
        path = self._folder / name
        if not os.path.lexists(path):
            return False
        if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK)):
            return True
        return _digest(path.read_bytes()) not in self._digests.get(name, ())


def _make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(os.path.expanduser(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StangenError(
            f"Cannot make the folder '{path}': {error.strerror}.", fix="Choose another place."
        ) from None
    return folder


def identity(model: WithTable) -> dict[str, Any]:
    """What tells one model from another, for a study's manifest."""
    return {
        "text": model.compiled.source.whole_text,
        "default priors": _digest(repr(model.compiled.default_priors).encode()),
        "parameterization": model.compiled.planner.parameterization,
        "optimize": model.compiled.planner.strategy.optimize,
        "data": table_digest(model.data),
        **{
            f"table {name}": _digest(repr(table.labels).encode() + table.values.tobytes())
            for name, table in model.compiled.source.tables.items()
        },
    }


def table_digest(table: pd.DataFrame) -> str:
    declared = [list(c.cat.categories) for _, c in table.select_dtypes("category").items()]
    return _digest(f"{declared!r}{exact_csv_text(table)}".encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
