"""A study's output folder: which study it belongs to, its finished fits, and its results."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stangen.batches.tasks import Key, Record
from stangen.errors import StangenError, listing
from stangen.files.writing import atomic_write, make_folder, read_json, write_json
from stangen.posterior.identity import differences, digest

_RECORD = ".stangen-results.json"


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
        if different := differences(found, wanted):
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
        write_json(self._file(key), record)


class ResultFiles:
    """A study's tables and figures in a folder. They replace only what that study wrote before.

    A hidden file keeps whose results the folder holds, and the digest of each one.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = make_folder(folder)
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
        self._digests[name] = sorted({*self._digests.get(name, ()), digest(content)})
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
        return digest(path.read_bytes()) not in self._digests.get(name, ())
