"""stangen turns brms-like formulas into readable Stan programs, and fits them.

>>> print(stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)"))
>>> fit = stangen.fit("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv", seed=1)
"""

import importlib
from typing import TYPE_CHECKING, Any

from stangen.errors import EngineError, StangenError, StangenWarning
from stangen.version import __version__

if TYPE_CHECKING:
    from stangen.fitted import Fit
    from stangen.model import Model
    from stangen.shortcuts import compile, fit
    from stangen.simulating import design

# Each is imported on first use, so that compiling without data loads no pandas, SciPy or ArviZ.
_MODULES = {
    "Fit": "fitted",
    "Model": "model",
    "compile": "shortcuts",
    "design": "simulating",
    "fit": "shortcuts",
}

__all__ = [
    "EngineError",
    "Fit",
    "Model",
    "StangenError",
    "StangenWarning",
    "__version__",
    "compile",
    "design",
    "fit",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'stangen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"stangen.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
