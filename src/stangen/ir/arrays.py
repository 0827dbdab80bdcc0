"""The type of the arrays that the stages hand each other."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
