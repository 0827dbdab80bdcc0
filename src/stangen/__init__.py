"""stangen turns brms-like formulas into readable Stan programs, and fits them.

>>> print(stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)"))
>>> fit = stangen.fit("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv", seed=1)
"""

import importlib
from typing import TYPE_CHECKING, Any

from stangen.errors import EngineError, StangenError, StangenWarning
from stangen.posterior.version import __version__

if TYPE_CHECKING:
    from stangen import plots
    from stangen.analysis.bayes_factors.bayes_factor import bayes_factor
    from stangen.analysis.cross_validation.comparison import compare
    from stangen.analysis.simulation.tables import design
    from stangen.api import compile, fit, load, prior_check
    from stangen.fitted import Fit
    from stangen.model import Model
    from stangen.studies.calibration import calibrate
    from stangen.studies.model_recovery import recover_models
    from stangen.studies.pooling import compare_pooling
    from stangen.studies.recovery import recover
    from stangen.studies.sensitivity import sensitivity
    from stangen.tables.reading import read

# Each is imported on first use, so that compiling without data loads no pandas, SciPy or ArviZ.
_MODULES = {
    "Fit": "fitted",
    "Model": "model",
    "bayes_factor": "analysis.bayes_factors.bayes_factor",
    "calibrate": "studies.calibration",
    "compare": "analysis.cross_validation.comparison",
    "compare_pooling": "studies.pooling",
    "compile": "api",
    "design": "analysis.simulation.tables",
    "fit": "api",
    "load": "api",
    "prior_check": "api",
    "read": "tables.reading",
    "recover": "studies.recovery",
    "recover_models": "studies.model_recovery",
    "sensitivity": "studies.sensitivity",
}

__all__ = [
    "EngineError",
    "Fit",
    "Model",
    "StangenError",
    "StangenWarning",
    "__version__",
    "bayes_factor",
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
