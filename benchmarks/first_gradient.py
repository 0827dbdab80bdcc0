"""python -m benchmarks.first_gradient ROWS: prints the seconds from a table to a gradient."""

import sys
import time

import numpy as np

import stangen
from benchmarks import tables
from benchmarks.peers.stangen_fit import warm_stangen
from stangen.engines import engine_named

FORMULA = "y ~ x + z + (x | g)"


def seconds_to_gradient(rows: int) -> float:
    warm_stangen()
    table = tables.large(rows)
    started = time.perf_counter()
    compiled = stangen.Model(FORMULA, table).compiled
    program = compiled.program()
    start = program.start(compiled.planner.starts(1, 1)[0], None)
    _, gradient = engine_named("stanli").log_density(program.code, program.data, [start])
    if not np.isfinite(gradient).all():
        raise FloatingPointError("The first gradient is not finite.")
    return time.perf_counter() - started


if __name__ == "__main__":
    print(seconds_to_gradient(int(sys.argv[1])))
