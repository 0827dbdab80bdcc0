"""Saves a fit as one netCDF file, and loads it. docs/fitting.md defines the format.

Every key is spelled out here, so that renaming a field elsewhere cannot change the format.
"""

import hashlib
import io
import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen.compiler import Compiled, compile_model
from stangen.engines.job import Settings
from stangen.errors import StangenError, listing
from stangen.files.writing import atomic_write
from stangen.frontend.resolve.source import Source
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.groups import Covariance
from stangen.ir.layout import Encoding, deviations_name
from stangen.ir.replay import ColumnType, Replay
from stangen.ir.variables import Parameter, Prior
from stangen.ir.writing import written
from stangen.numeric.chunking import total_log_likelihood
from stangen.optimize.records import Strategy
from stangen.posterior.draws import Posterior, result_names
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.kept_columns import Keep, kept_table
from stangen.posterior.labelled import posterior_groups, variable_name
from stangen.posterior.migrations import Json, from_format_1, from_format_2
from stangen.posterior.netcdf import to_netcdf
from stangen.posterior.sampling import Run
from stangen.posterior.stored_tables import pack_table, unpack_table
from stangen.tables.frames import to_table
from stangen.tables.retyping import replayed

FORMAT = 3


def save(
    fit: FittedModel,
    run: Run,
    versions: Mapping[str, str],
    path: str | os.PathLike[str],
    keep: Keep,
) -> None:
    """Writes the fit whole or not at all. `stangen.load` and `az.from_netcdf` open the file."""
    target, (table, description) = _path(path), pack_table(kept_table(fit, keep))
    record = json.dumps(_record(fit, run, versions, description), indent=1).encode()
    arrays = [*fit.posterior.draws.values(), *fit.posterior.stats.values()]
    parts = {"record": record, "table": table, "sha256": _digest(record, table, arrays)}
    own = {name: (f"{name}_byte", np.frombuffer(part, np.uint8)) for name, part in parts.items()}
    groups = {"/": xr.Dataset(attrs={"stangen_format": FORMAT}), **posterior_groups(fit.posterior)}
    compressed = {"/stangen": {name: {"zlib": True, "complevel": 1} for name in own}}
    content = to_netcdf(groups | {"stangen": xr.Dataset(own)}, compressed)
    with atomic_write(target) as temporary:
        temporary.write_bytes(content)


def read_saved(path: str | os.PathLike[str]) -> tuple[FittedModel, Run, dict[str, str]]:
    """What `save` was given: the fit, its run and its versions."""
    stored = _read(path)
    record = stored.record
    try:
        if stored.format == 1:
            record = from_format_1(record)
        if stored.format <= 2:
            record = from_format_2(record)
        frame = unpack_table(stored.table, record["table"])
        compiled = _compiled(record, frame)
        posterior = Posterior(compiled.layout, stored.draws, stored.stats)
        _require_same_model(compiled, posterior, record)
    except StangenError as error:
        release = record["versions"]["stangen"]
        raise StangenError(
            f"The model in '{path}' cannot be rebuilt: {error.cause}",
            error.span,
            f"Open it with stangen {release}, which made it, or read its draws with ArviZ.",
        ) from error
    return FittedModel(compiled, frame, posterior), _run(record), record["versions"]


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StangenError(
            f"The path cannot be a {type(path).__name__}.", fix='Name a file, such as "fit.nc".'
        )
    return Path(os.path.expanduser(path))


def _digest(record: bytes, table: bytes, arrays: Iterable[Array]) -> bytes:
    digest = hashlib.sha256(record + table)
    for array in arrays:
        digest.update(np.asarray(array, dtype="<f8").tobytes())
    return digest.digest()


def _record(fit: FittedModel, run: Run, versions: Mapping[str, str], description: Json) -> Json:
    compiled, settings = fit.compiled, run.settings
    source, encoding = compiled.source, compiled.layout.encoding
    family = source.family if isinstance(source.family, str | None) else dict(source.family)
    tables = {name: _table_record(table) for name, table in source.tables.items()}
    return {
        "versions": dict(versions),
        "model": {
            "text": source.text,
            "family": family,
            "priors": dict(source.priors),
            "parameterization": compiled.planner.strategy.parameterization,
            "optimize": compiled.planner.strategy.optimize,
            **({"tables": tables} if tables else {}),
        },
        "reading": _reading(compiled),
        "parameters": {name: _parameter_record(p) for name, p in compiled.parameters.items()},
        "log_likelihood": [_finite(total) for total in _totals(compiled, fit.posterior)],
        "encoding": {
            "levels": encoding.levels,
            "constants": encoding.constants,
            "groups": encoding.groups,
            "fastest": encoding.fastest,
        },
        "table": description,
        "stan_code": run.stan_code,
        "sampler": {
            "engine": run.engine,
            "engine_version": run.engine_version,
            "seed": settings.seed,
            "chains": settings.chains,
            "draws": settings.draws,
            "warmup": settings.warmup,
            "target_accept": settings.target_accept,
            "max_depth": settings.max_depth,
            "cores": settings.cores,
            "threads": settings.threads,
            "cpu_seconds": run.cpu_seconds,
            "unmixed_modes": run.unmixed_modes,
        },
        "posterior": {name: variable_name(name) for name in fit.posterior.draws},
        "sample_stats": {name: variable_name(name) for name in fit.posterior.stats},
    }


def _table_record(table: Covariance) -> Json:
    """Its lower triangle, row by row."""
    cells = table.values[np.tril_indices(len(table.labels))]
    return {"labels": table.labels, "triangle": cells.tolist()}


def _table(record: Json) -> Covariance:
    lower = np.zeros((len(record["labels"]),) * 2)
    lower[np.tril_indices(len(lower))] = record["triangle"]
    return Covariance(tuple(record["labels"]), lower + np.tril(lower, -1).T)


def _reading(compiled: Compiled) -> Json:
    """What the text left to defaults. A release that changes one reads the old choice here."""
    spec = compiled.spec
    return {
        "outcomes": {
            outcome.name: {
                "families": [component.family.name for component in outcome.components],
                "levels": outcome.levels,
                "is_scored": not outcome.is_task,
            }
            for outcome in spec.outcomes
        },
        "links": {name: predictor.link for name, predictor in spec.predictors.items()},
        "columns": {
            name: {
                "kind": column.kind,
                "levels": column.levels,
                "is_declared": column.declared,
                "is_ordered": column.ordered,
            }
            for name, column in compiled.column_types.items()
        },
        "effects": {
            deviations_name(group): [effect.label for effect in effects]
            for group, effects in compiled.layout.effects.items()
        },
    }


def _totals(compiled: Compiled, posterior: Posterior) -> Array:
    """The data's log-likelihood at each chain's first draw: a fingerprint of the model."""
    values = {name: x[:, 0] for name, x in posterior.draws.items()}
    return total_log_likelihood(compiled.layout, compiled.observed().rows, values)


def _finite(number: float) -> float | None:
    """JSON has no infinity."""
    return float(number) if math.isfinite(number) else None


def _parameter_record(parameter: Parameter) -> Json:
    return {
        "lower": _finite(parameter.lower),
        "upper": _finite(parameter.upper),
        "prior": parameter.prior and _prior_record(parameter.prior),
    }


def _prior_record(prior: Prior) -> Json:
    return {
        "distribution": prior.distribution,
        "arguments": [written(a) if isinstance(a, Expr) else float(a) for a in prior.arguments],
        "lower": _finite(prior.lower),
        "upper": _finite(prior.upper),
        "is_written": prior.source == "written",
        "from_data": prior.source == "scaled",
        "shift": {name: float(weight) for name, weight in prior.shift},
    }


def _is_frozen(record: Json) -> bool:
    """A written prior is read again from the text, and so is one with estimated arguments."""
    return not (record["is_written"] or any(isinstance(a, str) for a in record["arguments"]))


def _default_prior(record: Json) -> Prior:
    return Prior(
        distribution=record["distribution"],
        arguments=tuple(record["arguments"]),
        lower=-math.inf if record["lower"] is None else record["lower"],
        upper=math.inf if record["upper"] is None else record["upper"],
        source="scaled" if record["from_data"] else "default",
        shift=tuple(record["shift"].items()),
    )


def _compiled(record: Json, frame: pd.DataFrame) -> Compiled:
    model, learned = record["model"], record["encoding"]
    priors = {name: parameter["prior"] for name, parameter in record["parameters"].items()}
    types = {name: _column_type(c) for name, c in record["reading"]["columns"].items()}
    replay = Replay(
        encoding=Encoding(
            levels=learned["levels"],
            constants=learned["constants"],
            groups=learned["groups"],
            fastest=learned["fastest"],
        ),
        default_priors={
            name: _default_prior(p) for name, p in priors.items() if p and _is_frozen(p)
        },
        column_types=types,
        is_from_file=True,
    )
    tables = {name: _table(table) for name, table in model.get("tables", {}).items()}
    source = Source(model["text"], model["family"], model["priors"], tables)
    strategy = Strategy(model["parameterization"], model["optimize"])
    return compile_model(source, replayed(to_table(frame), types), strategy, replay)


def _column_type(record: Json) -> ColumnType:
    return ColumnType(
        kind=record["kind"],
        levels=tuple(record["levels"]),
        declared=record["is_declared"],
        ordered=record["is_ordered"],
    )


def _run(record: Json) -> Run:
    sampler = record["sampler"]
    settings = Settings(
        chains=sampler["chains"],
        draws=sampler["draws"],
        warmup=sampler["warmup"],
        seed=sampler["seed"],
        target_accept=sampler["target_accept"],
        max_depth=sampler["max_depth"],
        cores=sampler["cores"],
        threads=sampler["threads"],
    )
    return Run(
        engine=sampler["engine"],
        engine_version=sampler["engine_version"],
        settings=settings,
        stan_code=record["stan_code"],
        cpu_seconds=sampler["cpu_seconds"],
        unmixed_modes=sampler["unmixed_modes"],
    )


def _require_same_model(compiled: Compiled, posterior: Posterior, record: Json) -> None:
    """Draws must never be read as those of another model, whatever has changed since."""
    draws = posterior.draws
    names = result_names(compiled.layout)
    if different := {*names, *compiled.layout.array_names} ^ {*draws}:
        raise StangenError(f"its draws and its text disagree on {listing(sorted(different))}.")
    for then, now in zip(record["log_likelihood"], _totals(compiled, posterior), strict=True):
        # The margin leaves room for better numerics.
        if then is not None and not math.isclose(then, now, rel_tol=1e-4, abs_tol=1e-3):
            raise StangenError(f"its log-likelihood was {then:.6g}, and would now be {now:.6g}.")


@dataclass(frozen=True)
class _Stored:
    format: int
    record: Json
    table: bytes
    draws: dict[str, Array]
    stats: dict[str, Array]


def _read(path: str | os.PathLike[str]) -> _Stored:
    """Reads numbers only: HDF5 loops for ever on a damaged heap, where text attributes live."""
    import h5py

    try:
        content = _path(path).read_bytes()
    except OSError as error:
        raise StangenError(f"Cannot read '{path}': {error.strerror}.") from None
    if not content.startswith(b"\x89HDF"):
        raise _not_a_fit(path)
    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            version = np.ravel(file.attrs.get("stangen_format"))[0]
            _require_known_format(version, path)
            return _contents(file, int(version))
    except (StangenError, MemoryError):
        raise
    except Exception as error:
        # HDF5 reports damage as almost any kind of exception.
        raise StangenError(
            f"'{path}' is damaged: it was cut short or changed after it was saved.",
            fix="Copy it again from its source, or fit the model again.",
        ) from error


def _not_a_fit(path: object) -> StangenError:
    return StangenError(
        f"'{path}' is not a saved fit.",
        fix='Make one with fit.save("fit.nc"), or with stangen fit ... -o fit.nc',
    )


def _require_known_format(version: int | None, path: object) -> None:
    if version is None:
        raise _not_a_fit(path)
    if version > FORMAT:
        raise StangenError(
            f"'{path}' is in format {version}, and this stangen reads formats up to {FORMAT}.",
            fix="Upgrade it: pip install --upgrade stangen",
        )


def _contents(file: Any, version: int) -> _Stored:
    text, table, digest = (file["stangen"][n][:].tobytes() for n in ("record", "table", "sha256"))
    record = json.loads(text)
    draws, stats = (
        {name: file[group][variable][:] for name, variable in record[group].items()}
        for group in ("posterior", "sample_stats")
    )
    if _digest(text, table, [*draws.values(), *stats.values()]) != digest:
        raise ValueError("The checksum does not match.")
    stats["diverging"] = stats["diverging"].astype(bool)
    return _Stored(version, record, table, draws, stats)
