"""python -m benchmarks.row_costs [NAME ...]: what one row adds to a gradient, on stanli."""

import json
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

import stangen
from benchmarks.records import HERE, markdown_table
from stangen.engines import for_stanli, stan_json

_SEQUENCES, _TRIALS = 40, 100
_ROUNDS = 4


@dataclass(frozen=True)
class RowCost:
    """A model of `x`, which differs on every row, or of `level`, which is that in 10 steps."""

    text: str
    values: Mapping[str, float]
    """To simulate from, and so near which the gradient is taken."""
    trials: int = _TRIALS
    """In each sequence. A slow density has fewer, or finding a start would take minutes."""


_DRIFT = {"b_Intercept": 1.0, "b_x": 0.5, "ndt": 0.25}
_DIFFUSION = _DRIFT | {"bs": 1.5, "bias": 0.5}
_TWO = "gaussian(a + b*x), gaussian(m)); a, b ~ normal(0, 1); m ~ normal(3, 1)"
_MEANS = {"a": 0.0, "b": 0.5, "m": 3.0, "sigma1": 1.0, "sigma2": 1.0}
_MARKOV = f"y ~ mixture(markov(stay1, stay2), {_TWO}; params stay1, stay2"
_STAYS = _MEANS | {"stay1": 0.9, "stay2": 0.8}
_RACE = "rt | dec(response) ~ race({0}(v + b*x, {1}), {0}(v - b*x, {1})); v, b ~ normal(1, 1)"
_RACERS = {"v": 2.0, "b": 0.5, "B": 1.0, "ndt": 0.25}
_EXAMPLE = (HERE.parent / "examples" / "models" / "confidence.stangen").read_text("utf-8")
_CONFIDENCE, _IN_STEPS = (_EXAMPLE.replace("stimulus", name) for name in ("x", "level"))
_OBSERVER = {"alpha": 0.0, "noise": 0.5, "lapse": 0.03, "rt0": -1.0, "rt1": 0.8, "sigma_rt": 0.4}
_OBSERVER |= {"c0": 0.5, "c1": -1.5, "c2": 0.8, "c3": -0.5, "ndt_rt": 0.3, "phi_confidence": 6.0}
_OBSERVER |= {"cutpoint_confidence[1]": -3.0, "cutpoint_confidence[2]": 2.0}
_OBSERVER |= {"rescor__choice__rt": 0.1, "rescor__choice__confidence": 0.1}
_OBSERVER |= {"rescor__rt__confidence": -0.3}
_RATED = "; rating | gaussian ~ 1; copula(rt, rating)"
_RATING = {"b_rating_Intercept": 0.0, "sigma_rating": 1.0, "rescor__rt__rating": -0.4}
_TIMED = {"b_rt_Intercept": 1.0, "b_rt_x": 0.5, "ndt_rt": 0.25, "bs_rt": 1.5, "bias_rt": 0.5}
_RACING = {"v": 2.0, "b": 0.5, "B": 1.0, "ndt_rt": 0.25} | _RATING
_WALDS = _RACE.format("wald", "threshold=B") + "; params B" + _RATED
_SENSED = "gain*tanh(slope*{0}); log(gain) ~ (1 | subject); log_gain, slope ~ normal(1, 1)"
_SENSING = {"slope": 2.0, "log_gain": 0.0, "sd_subject__gain": 0.3, "ndt": 0.25}
_SENSED_WIENER = f"rt | dec(response) ~ wiener(d); d = {_SENSED}"
_SENSED_RACE = (
    "rt | dec(response) ~ race(lba(v + d, threshold=A + B, start=A), "
    f"lba(v - d, threshold=A + B, start=A)); params A, B; v ~ normal(1, 1); d = {_SENSED}"
)
COSTS = {
    "wiener": RowCost("rt | wiener + dec(response) ~ x", _DIFFUSION),
    "race of two wald": RowCost(_RACE.format("wald", "threshold=B") + "; params B", _RACERS),
    "race of two lba": RowCost(
        _RACE.format("lba", "threshold=A + B, start=A") + "; params A, B", _RACERS | {"A": 0.5}
    ),
    "wiener, sv": RowCost("rt | wiener(sv=s) + dec(response) ~ x; params s", _DIFFUSION | {"s": 1}),
    "wiener, sv, sz and st": RowCost(
        "rt | wiener(sv=s, sz=z, st=t) + dec(response) ~ x; params s, z, t",
        _DIFFUSION | {"s": 1, "z": 0.3, "t": 0.1},
        trials=5,
    ),
    "wiener, truncated": RowCost(
        "rt | wiener + dec(response) + trunc(lb=0.3, ub=3) ~ x", _DIFFUSION, trials=5
    ),
    **{
        f"{name}, {words}": RowCost(text.format(stimulus), _SENSING | values)
        for name, text, values in (
            ("wiener by subject", _SENSED_WIENER, {"bs": 1.5, "bias": 0.5}),
            ("race of two lba by subject", _SENSED_RACE, {"v": 2.0, "A": 0.5, "B": 1.0}),
        )
        for stimulus, words in (("x", "continuous stimulus"), ("level", "10 levels"))
    },
    "mixture": RowCost(f"y ~ mixture(w, {_TWO}; params w", _MEANS | {"w": 0.7}),
    "markov, 40 sequences": RowCost(f"{_MARKOV}; sequence trial | subject", _STAYS),
    "markov, 1 sequence": RowCost(f"{_MARKOV}; sequence row", _STAYS),
    "markov, 800 sequences": RowCost(f"{_MARKOV}; sequence trial | run", _STAYS),
    "markov, absorbing": RowCost(
        f"y ~ mixture(markov(stay1, 1, start=1), {_TWO}; params stay1; sequence trial | subject",
        _MEANS | {"stay1": 0.98},
    ),
    "confidence": RowCost(_CONFIDENCE, _OBSERVER),
    "confidence, rescor by subject": RowCost(f"{_CONFIDENCE}rescor ~ (1 | subject)", _OBSERVER),
    "confidence, rescor by row": RowCost(f"{_CONFIDENCE}rescor ~ x", _OBSERVER),
    "confidence, 10 levels": RowCost(_IN_STEPS, _OBSERVER),
    "confidence, 10 levels, rescor by subject": RowCost(
        f"{_IN_STEPS}rescor ~ (1 | subject)", _OBSERVER
    ),
    "wiener in a copula": RowCost(
        f"rt | wiener + dec(response) ~ x{_RATED}", _TIMED | _RATING, trials=25
    ),
    "race of two wald in a copula": RowCost(_WALDS, _RACING, trials=25),
    "race of two wald in a copula, two conditions": RowCost(
        _WALDS.replace("b*x", "b*harder") + "; harder = subject > 20", _RACING, trials=25
    ),
    "race of two lba in a copula": RowCost(
        _RACE.format("lba", "threshold=A + B, start=A") + "; params A, B" + _RATED,
        _RACING | {"A": 0.5},
        trials=10,
    ),
    "truncated gaussian in a copula": RowCost(
        f"rt | gaussian + trunc(lb=0) ~ x{_RATED}",
        {"b_rt_Intercept": 1.0, "b_rt_x": 0.5, "sigma_rt": 1.0} | _RATING,
    ),
}
"""The first is the yardstick."""


def _table(cost: RowCost) -> pd.DataFrame:
    design = stangen.design(subject=_SEQUENCES, trial=cost.trials)
    design["x"] = np.random.default_rng(1).uniform(-1, 1, len(design))
    design["level"] = np.floor(5 * design["x"]) / 5 + 0.1
    design["row"], design["run"] = design.index, design.index // 5
    return stangen.Model(cost.text, design).simulate(dict(cost.values), seed=1)


def _timer(cost: RowCost) -> Callable[[], float]:
    """Gives the CPU seconds for a row, in the quickest of several batches of gradients."""
    import stanli

    from benchmarks.peers.stangen_stages import gradient_seconds

    table = _table(cost)
    compiled = stangen.Model(cost.text, table).compiled
    program = compiled.program()
    stan = stanli.Model(stan_code=for_stanli(program.code), data=stan_json(program.data))
    start = program.start(compiled.planner.starts(1, 1)[0], None)
    point = stan.unconstrain(json.loads(stan_json(start)))
    return lambda: gradient_seconds(stan, point) / len(table)


def section(names: Collection[str] = ()) -> str:
    """A Markdown table of these models and the yardstick; with no names, of all."""
    first = next(iter(COSTS))
    timers = {name: _timer(COSTS[name]) for name in dict.fromkeys([first, *(names or COSTS)])}
    # They take turns, since a machine's speed drifts.
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(_ROUNDS)]
    found = {name: min(each[name] for each in rounds) for name in timers}
    lines = [[name, f"{1e6 * s:.2f}", f"{s / found[first]:.1f}"] for name, s in found.items()]
    head = ["Model", "µs a row", f"Times `{first}`"]
    return f"### The cost of a row\n\n{markdown_table(head, lines)}"


if __name__ == "__main__":
    print(section(sys.argv[1:]))
