"""One finished chain as a file: a line of checksum, a line of JSON, and NumPy's arrays.

Only the release that wrote one reads its draws, so this is no format to keep.
"""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stangen.engines import Draws
from stangen.files.writing import write_own


def write_chain(path: Path, call: Mapping[str, Any], draws: Draws) -> None:
    record = {
        "call": call,
        "cpu_seconds": draws.cpu_seconds,
        "variables": list(draws.variables),
        "stats": list(draws.stats),
    }
    body = io.BytesIO()
    body.write(json.dumps(record).encode() + b"\n")
    for array in (*draws.variables.values(), *draws.stats.values()):
        np.save(body, array, allow_pickle=False)
    write_own(path, _checksum(path, body.getvalue()) + body.getvalue())


def read_chain(path: Path) -> Draws | None:
    """None unless the file is as it was written, under the same name."""
    try:
        with path.open("rb") as file:
            checksum, start = file.readline(), file.tell()
            if checksum != _checksum(path, file.read()):
                return None
            file.seek(start)
            record = json.loads(file.readline())
            variables, stats = (
                {name: np.load(file, allow_pickle=False) for name in record[kind]}
                for kind in ("variables", "stats")
            )
            return Draws(variables, stats, float(record["cpu_seconds"]))
    except (OSError, EOFError, ValueError, LookupError, TypeError):
        return None


def read_call(path: Path) -> dict[str, Any]:
    """What a file says of the call that made it, unchecked. Empty if it says nothing."""
    try:
        with path.open("rb") as file:
            file.readline()
            return dict(json.loads(file.readline())["call"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _checksum(path: Path, body: bytes) -> bytes:
    # The name says whose chain it is, and which.
    digest = hashlib.sha256(path.name.encode())
    digest.update(body)
    return digest.hexdigest().encode() + b"\n"
