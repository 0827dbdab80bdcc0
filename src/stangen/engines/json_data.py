"""Stan variables as the JSON that every Stan interface reads."""

import json
from typing import Any

import numpy as np

from stangen.engines.job import StanValues


def stan_json(data: StanValues) -> str:
    """`data` in CmdStan's JSON format, one variable to a line, with no digit lost."""
    lines = [f"  {json.dumps(name)}: {_value(name, value)}" for name, value in data.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _value(name: str, value: Any) -> str:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"The Stan variable {name} holds {array.dtype}, not numbers.")
    if array.dtype.kind == "b":
        array = array.astype(int)
    return json.dumps(array.tolist(), separators=(",", ":"))
