"""From a Stan program and its data to draws. Nothing here knows of formulas."""

from stangen.engines.drivers import CmdStan, Engine, Stanli
from stangen.engines.inlining import for_stanli
from stangen.engines.job import Draws, Job, Keeper, Report, Settings, stan_json
from stangen.errors import StangenError, suggestion

__all__ = [
    "Draws",
    "Engine",
    "Job",
    "Keeper",
    "Report",
    "Settings",
    "engine_named",
    "for_stanli",
    "stan_json",
]

_ENGINES: dict[str, Engine] = {"stanli": Stanli(), "cmdstan": CmdStan()}


def engine_named(name: str) -> Engine:
    """The engine "stanli" or "cmdstan". Nothing is loaded until it is asked to work."""
    if not isinstance(name, str) or name not in _ENGINES:
        fix = suggestion(str(name), _ENGINES, "engines")
        raise StangenError(f"There is no engine named {name!r}.", fix=fix)
    return _ENGINES[name]
