"""Every function means the same in Stan and in NumPy, at 0, 1, ties and huge values too.

The primitives are tested through the families that call them.
"""

import itertools

import numpy as np
import pytest
import stanli
from agreement import variables
from numpy.testing import assert_allclose

from stangen.engines import stan_json
from stangen.ir.expressions import Call, parts
from stangen.ir.symbols import Symbol
from stangen.library.families import every_record
from stangen.library.families.masks import masked_forms
from stangen.library.families.ordinal import ORDINAL, ordinal
from stangen.library.functions import FUNCTIONS, PRIMITIVES, QUICK
from stangen.stan.library import definitions

EDGES = (-1e8, -800.0, -30.0, -1.0, -1e-300, 0.0, 1e-300, 0.5, 1 - 1e-6, 1.0, 2.0, 30.0, 800.0, 1e8)


def test_every_primitive_serves_a_family():
    by_group = [ordinal(name, "logit", by_group=True) for name in ORDINAL]
    formulas = [
        formula.expr
        for family in (*every_record(), *by_group, ordinal("acat", "logit", specific=2))
        for holder in filter(None, (family.formulas, family.formulas.decided))
        for formula in (*vars(holder).values(), *masked_forms(family).values())
        if isinstance(formula, Symbol)
    ]
    called = {part.name for part in parts(*formulas) if isinstance(part, Call)}
    assert PRIMITIVES.keys() <= called | {QUICK[name] for name in called & QUICK.keys()}


def stan_form(function):
    arguments = [f"x[n, {k}]" for k in range(1, function.arity + 1)]
    if "{" in function.stan:
        return function.stan.format(*arguments)
    if function.stan[0].isalpha():
        return f"{function.stan}({', '.join(arguments)})"
    if function.is_truth and function.stan in ("&&", "||", "!"):
        arguments = [f"({argument} != 0)" for argument in arguments]
    if function.stan == "?":
        return "{} != 0 ? {} : {}".format(*arguments)
    return function.stan.join(["", *arguments] if function.arity == 1 else arguments)


@pytest.mark.parametrize(
    "name", [name for name, each in FUNCTIONS.items() if each.stan and name not in PRIMITIVES]
)
def test_stan_agrees_wherever_the_value_is_finite(name):
    function = FUNCTIONS[name]
    x = np.array(list(itertools.product(EDGES, repeat=function.arity)))
    with np.errstate(all="ignore"):
        expected = function.numpy(*x.T)
    x, expected = x[np.isfinite(expected)], expected[np.isfinite(expected)]
    takes_vectors = function.vectorized and function.arity == 1 and function.stan[0] != "-"
    form = stan_form(function)
    body = f"y = {form.replace('x[n, 1]', 'x[:, 1]')};" if takes_vectors else ""
    body = body or f"for (n in 1:N) y[n] = {form};"
    # Truth values are computed on the data, and everything else with gradients.
    early, late = (body, "") if function.is_truth else ("", body)
    code = f"""functions {{ {chr(10).join(definitions(body))} }}
        data {{ int N; matrix[N, {function.arity}] x; }}
        transformed data {{ vector[N] known = x[:, 1]; {early.replace("y[", "known[")} }}
        parameters {{ real unused; }}
        transformed parameters {{ vector[N] y = known; {late} }}
        model {{ unused ~ std_normal(); }}"""
    model = stanli.Model(stan_code=code, data=stan_json({"N": len(x), "x": x}))
    assert_allclose(variables(model, np.zeros(1))["y"].ravel(), expected, rtol=1e-9, atol=1e-150)
