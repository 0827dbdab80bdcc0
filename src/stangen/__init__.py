"""stangen turns brms-like formulas into readable Stan programs, and fits them.

>>> print(stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)"))
>>> fit = stangen.fit("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv", seed=1)
"""

import importlib
from typing import TYPE_CHECKING, Any

from stangen.errors import EngineError, StangenError, StangenWarning
from stangen.version import __version__

if TYPE_CHECKING:
    from stangen import plots
    from stangen.data.reading import read
    from stangen.fitted import Fit
    from stangen.model import Model
    from stangen.saving import load
    from stangen.shortcuts import compile, fit
    from stangen.simulating import design
    from stangen.workflow.calibration import calibrate
    from stangen.workflow.checks import prior_check
    from stangen.workflow.comparison import compare
    from stangen.workflow.model_recovery import recover_models
    from stangen.workflow.pooling import compare_pooling
    from stangen.workflow.recovery import recover
    from stangen.workflow.sensitivity import sensitivity

# Each is imported on first use, so that compiling without data loads no pandas, SciPy or ArviZ.
_MODULES = {
    "Fit": "fitted",
    "Model": "model",
    "calibrate": "workflow.calibration",
    "compare": "workflow.comparison",
    "compare_pooling": "workflow.pooling",
    "compile": "shortcuts",
    "design": "simulating",
    "fit": "shortcuts",
    "load": "saving",
    "prior_check": "workflow.checks",
    "read": "data.reading",
    "recover": "workflow.recovery",
    "recover_models": "workflow.model_recovery",
    "sensitivity": "workflow.sensitivity",
}

__all__ = [
    "EngineError",
    "Fit",
    "Model",
    "StangenError",
    "StangenWarning",
    "__version__",
    "calibrate",
    "compare",
    "compare_pooling",
    "compile",
    "design",
    "fit",
    "load",
    "plots",
    "prior_check",
    "read",
    "recover",
    "recover_models",
    "sensitivity",
]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("stangen.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'stangen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"stangen.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
