"""Compiling and fitting in one call."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from stangen.model import Model, program_options

if TYPE_CHECKING:
    from stangen.fitted import Fit


def compile(
    text: str,
    data: object = None,
    *,
    family: str | Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    parameterization: str = "auto",
    optimize: bool = True,
    generate: str | Iterable[str] = (),
    threads: int = 1,
) -> str:
    """The Stan program of a model. Without data, its header says what was assumed.

    >>> print(stangen.compile("choice ~ bias + beta*logit(memory) + (1+beta|agent)"))
    """
    model = Model(
        text,
        data,
        family=family,
        priors=priors,
        parameterization=parameterization,
        optimize=optimize,
    )
    return model.compiled.program(program_options(generate, threads)).code


def fit(
    text: str,
    data: object,
    *,
    family: str | Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    parameterization: str = "auto",
    optimize: bool = True,
    **sampling: Any,
) -> "Fit":
    """`Model(text, data, ...).fit(...)`.

    >>> print(stangen.fit("Reaction ~ Days + (Days | Subject)", "sleepstudy.csv", seed=1))
    """
    model = Model(
        text,
        data,
        family=family,
        priors=priors,
        parameterization=parameterization,
        optimize=optimize,
    )
    return model.fit(**sampling)
