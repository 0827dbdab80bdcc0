"""What a study's worker process serves. `engines.children` runs this file by its path."""

from collections.abc import Callable
from typing import Any


def call(*, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)
