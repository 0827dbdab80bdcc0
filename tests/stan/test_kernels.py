"""What the Stan functions rely on in stanli, and the quick twins that rest on it."""

import itertools
import re

import numpy as np
import pytest
import stanli
from agreement import assert_agrees, assert_engines_agree

import stangen
from stangen.engines import for_stanli
from stangen.library.families import FAMILIES
from stangen.library.families.ordinal import ORDINAL, ordinal
from stangen.library.families.races import can_race, race_of, unshifted
from stangen.library.functions import QUICK
from stangen.stan.library import definitions, function_names

BALLISTIC = ([1e-4, 0.04, 0.4, 100], [-30, -23, -4, 2.5, 23, 50], [1], [1e-12, 1e-4, 0.9], [1, 0.3])
POINTS = {
    "log_Phi": ([-1e3, -35.1, -34.9, -3, 0, 3, 40],),
    "log_delayed": ([-1e3, -34, -3, 0, 3, 50], [0.01, 0.9, 1.1, 30, 1e4]),
    "log_wald_survival": ([1e-4, 0.4, 100, 1e4], [-30, -0.1, 2.5, 50], [0.01, 1, 30]),
    "log_lba_density": BALLISTIC,
    "log_lba_survival": BALLISTIC,
}
RACE = "rt | dec(choice) ~ race(lba(2 + a*x, threshold=1, start=0.5), {}); a ~ normal(0, 1)\n"
WITH_TWINS = (
    RACE.format("wald(2, threshold=1)") + "y | skew_normal ~ x; z | exgaussian ~ x\n"
    "grade | cumulative(probit) ~ x"
)


def table(rows=60):
    rng = np.random.default_rng(1)
    found = {name: rng.normal(size=rows) for name in "xyz"}
    found |= {name: 0.3 + rng.lognormal(-0.5, 0.4, rows) for name in ("rt", "slow")}
    found |= {name: rng.integers(0, 2, rows) for name in ("choice", "side", "yes")}
    return found | {"grade": rng.integers(1, 4, rows)}


def built(call, count, rows=1):
    blocks = "".join(f"vector[{rows}] x{k};" for k in range(count))
    blocks = f"parameters {{ {blocks} }} model {{ target += sum({call}); }}"
    return stanli.Model(
        stan_code=for_stanli("functions {\n" + "\n".join(definitions(call)) + "\n}" + blocks)
    )


def test_an_argument_is_computed_once(tmp_path, monkeypatch):
    monkeypatch.setenv("STANLI_DUMP_PASSES", str(tmp_path))
    code = """functions {
      vector thrice(vector x) { return x .* sin(x) + x; }
    } parameters { vector[50] x; } model { target += sum(thrice(tanh(x))); }"""
    assert len(for_stanli(code).splitlines()) == len(code.splitlines())
    stanli.Model(stan_code=for_stanli(code))
    (graph,) = tmp_path.glob("*log_prob-reduce.txt")
    assert graph.read_text().count("TANH") == 1


@pytest.mark.parametrize("name", QUICK)
def test_a_quick_twin_has_the_same_values_and_gradients_near_and_far(name):
    count = len(POINTS[name])
    arguments = ", ".join(f"x{k}" for k in range(count))
    models = [built(f"{function}({arguments})", count) for function in (QUICK[name], name)]
    for point in np.array([*itertools.product(*POINTS[name])], dtype=float):
        (value, slopes), (expected, true_slopes) = (m.log_prob_grad(point) for m in models)
        np.testing.assert_allclose(value, expected, 1e-9, 1e-7, err_msg=point)
        np.testing.assert_allclose(point * slopes, point * true_slopes, 1e-6, 1e-5, err_msg=point)


@pytest.mark.parametrize(
    ("name", "near", "far"),
    [
        ("log_Phi", [0.3], -50),
        ("log_delayed", [0.3, 1], -50),
        ("log_wald_survival", [0.5, 2, 1], 1e4),
        ("log_lba_density", [0.5, 2, 1, 0.5, 1], 1e-4),
        ("log_lba_survival", [0.5, -2, 1, 0.5, 1], 1e12),
    ],
)
def test_a_quick_twin_follows_any_one_row_into_the_tail_and_back(name, near, far):
    arguments = ", ".join(f"x{k}" for k in range(len(near)))
    models = [built(f"{f}({arguments})", len(near), rows=3) for f in (QUICK[name], name)]
    for row, first in itertools.product(range(3), (far, near[0])):
        point = np.repeat(near, 3).astype(float)
        point[row] = first
        found, expected = (np.hstack(model.log_prob_grad(point)) for model in models)
        assert np.isfinite(found).all()
        np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_only_an_optimized_program_has_quick_twins():
    model = stangen.Model(WITH_TWINS, table())
    assert all(f"{twin}(" in model.stan_code for twin in QUICK.values())
    assert "quick_" not in stangen.Model(WITH_TWINS, table(), optimize=False).stan_code
    assert_agrees(model, points=2)


@pytest.mark.cmdstan
@pytest.mark.validate
def test_quick_twins_agree_on_both_engines():
    more = "; slow | wiener(sv=s) + dec(side) ~ x; params s; yes | bernoulli(probit) ~ x"
    assert_engines_agree(stangen.Model(WITH_TWINS + more, table()).compiled)


def bodies(keyword, source):
    for opening in re.finditer(rf"\b{keyword} \(.*\{{", source):
        rest = source[opening.end() :]
        depths = itertools.accumulate((c == "{") - (c == "}") for c in rest)
        yield rest[: [*depths].index(-1)]


def test_no_for_holds_a_while_and_no_while_holds_a_reject():
    """stanli would be slow on either, or fail to build it."""
    racers = [unshifted(family) for family in FAMILIES.values() if can_race(family)]
    families = [race_of([racer, racer], (), has_levels=False) for racer in racers]
    families += [*FAMILIES.values(), *(ordinal(name, "probit") for name in ORDINAL)]
    forms = ("log_density", "decided_tails", "logdecision", "middle")
    names = [*function_names(), *(f"{f.stan.stem}_{form}" for f in families for form in forms)]
    holding = {"while": {"while"}, "reject": {"reject"}}

    def holds(word, text):
        return not holding[word].isdisjoint(re.findall(r"(\w+) ?\(", text))

    for source in definitions("(".join([*names, ""]), families, is_optimized=True):
        source = re.sub("//.*", "", source)
        name = re.search(r"(\w+)\(", source)[1]
        if name == "whole_numbers" or name.endswith("_rng"):
            source = source.replace("while", "if")  # their own loops need no gradient
        assert not any(holds("while", body) for body in bodies("for", source)), source
        assert not any(holds("reject", body) for body in bodies("while", source)), source
        for word, found in holding.items():
            if holds(word, source):
                found.add(name)
    assert {"student_logcdf", "lba_log_density"} <= holding["while"]
