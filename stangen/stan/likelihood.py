"""Writes each outcome's likelihood: one vectorized statement where Stan has one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stangen.families import FAMILIES
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Component
from stangen.ir.writing import ATOM, written
from stangen.plan.records import Collapse
from stangen.stan.inputs import Frame
from stangen.stan.margins import Margin
from stangen.stan.printing import REAL, level_of
from stangen.stan.program import comment, lines_of, templates

_CENSORING = {-1: "left", 1: "right", 2: "interval"}


@dataclass(frozen=True)
class Piece:
    """A vector of log-likelihood terms for some rows."""

    frame: Frame
    code: str
    sign: str = "+"
    remark: str = ""


def likelihood_lines(margin: Margin) -> list[str]:
    outcome, plan = margin.outcome, margin.inputs.plan
    if outcome.by:
        return _by_group(margin)
    if plan.collapse and plan.collapse.kind != "repeats":
        return _pooled(margin, plan.collapse)
    if outcome.is_plain and not (plan.collapse or "weights" in outcome.additions):
        return exact_lines(margin, margin.scored())
    lines = []
    for piece in pieces(margin):
        weights = row_weights(margin, piece.frame)
        total = f"dot_product({weights}, {piece.code})" if weights else f"sum({piece.code})"
        line = f"target += {'-' * (piece.sign == '-')}{total};"
        lines.append(line + (f"  // {piece.remark}" if piece.remark else ""))
    return lines


def exact_lines(margin: Margin, frame: Frame) -> list[str]:
    """The density of rows that are observed exactly and count once."""
    y, (component, *others) = margin.observed(frame), margin.outcome.components
    if margin.inputs.plan.options.threads > 1 and not others:
        return [_threaded(margin, component, y, frame)]
    right = None if others else _statement(margin, component, frame)
    return [
        f"{y} ~ {right};" if right else f"target += sum({margin.call('log_density', y, frame)});"
    ]


def row_weights(margin: Margin, frame: Frame) -> str | None:
    inputs, collapse = margin.inputs, margin.inputs.plan.collapse
    if weights := margin.outcome.additions.get("weights"):
        return inputs.observed(
            weights, "weights", f"weights: {written(weights)}", frame, bounds=None
        )
    if collapse is None:
        return None
    name = inputs.declare(
        "repeats", "repeats", "vector[N]", "rows that each stands for", lambda: collapse.count * 1.0
    )
    return f"{name}[{frame.index}]" if frame.index else name


def pieces(margin: Margin) -> list[Piece]:
    """The log-likelihood of censored and truncated rows, kind by kind."""
    outcome, found = margin.outcome, []
    additions, y = outcome.additions, outcome.response
    lower, upper = additions.get("lb"), additions.get("ub")
    if outcome.family.support.is_discrete:
        # The bounds are inclusive, and a count's tails are taken at whole numbers.
        lower = lower and algebra.subtract(ex.call("ceil", lower), ex.Number(1.0))
        upper = upper and ex.call("floor", upper)
    exact: Frame | None = (
        margin.scored()
        if "cens" not in additions
        else margin.frame(
            "exact",
            f"rows on which {outcome.name} is not censored",
            lambda: margin.addition("cens") == 0,
        )
    )
    if exact:
        found.append(Piece(exact, margin.call("log_density", margin.observed(exact), exact)))
    ends = {-1: (lower, y), 1: (y, upper), 2: (y, additions.get("cens_upper"))}
    for kind, name in _CENSORING.items() if "cens" in additions else ():
        if kind == 2 and "cens_upper" not in additions:
            continue
        if frame := margin.frame(name, f"{name}-censored rows", _equals(margin, kind)):
            start, end = ends[kind]
            end = ex.call("min", end, upper) if kind == 2 and end and upper else end
            found.append(Piece(frame, margin.between(start, end, frame), remark=f"{name}-censored"))
    if lower or upper:
        frame = margin.scored()
        found.append(Piece(frame, margin.between(lower, upper, frame), "-", "truncation"))
    return found


def _equals(margin: Margin, kind: int) -> Callable[[], Array]:
    return lambda: margin.addition("cens") == kind


def _statement(
    margin: Margin, component: Component, frame: Frame, trials: str | None = None
) -> str | None:
    """The right side of `y ~ ...`, on the scale that keeps most digits."""
    family = FAMILIES["binomial"] if trials else component.family
    statements, main = family.stan.statements, family.main
    natural = component.arguments[main.name]
    exact = algebra.exact_on_scale(main.working, natural)
    scale = main.working if exact and main.working in statements else "identity"
    if scale not in statements:
        return None
    values = {**component.arguments, main.name: exact if exact and scale != "identity" else natural}
    codes = {name: trials or margin.need(name, frame) for name in family.needs}
    printer = margin.lowering.printer(frame.index)
    for parameter in family.parameters:
        hint = parameter.stan_name if parameter == main and scale != "identity" else parameter.name
        value = margin.lowering.named(values[parameter.name], margin.hint(component, hint))
        codes[parameter.name] = printer.text(value, ATOM)
        if parameter == main and level_of(value) != REAL and margin.inputs.plan.is_optimized:
            if scale in family.stan.faster:
                codes["no_columns"] = _no_columns(margin, frame)
                statements = family.stan.faster
    return statements[scale].format(**codes)


def _no_columns(margin: Margin, frame: Frame) -> str:
    name = margin.inputs.names.get(("no columns", frame.index), "no_columns")
    line = (
        f"matrix[{frame.size}, 0] {name};  // Stan's GLM form is the faster, even with no columns"
    )
    if line not in margin.inputs.program.sections["transformed_data"]:
        margin.inputs.program.add("transformed_data", line)
    return name


def _pooled(margin: Margin, collapse: Collapse) -> list[str]:
    inputs, name = margin.inputs, margin.outcome.name
    (component,), frame = margin.outcome.components, inputs.everything
    if collapse.kind == "binomial":
        kind = "array[N] int<lower=0>"
        total = inputs.declare(
            "total", f"{name}_sum", kind, f"the sum of {name}", lambda: collapse.total.astype(int)
        )
        trials = inputs.declare(
            "count", "trials", kind, "out of how many trials", lambda: collapse.count.astype(int)
        )
        return [f"{total} ~ {_statement(margin, component, frame, trials)};"]
    mean = inputs.declare(
        "mean",
        f"{name}_mean",
        "vector[N]",
        f"the mean of {name}",
        lambda: collapse.total / collapse.count,
    )
    count = inputs.declare(
        "count", "repeats", "vector[N]", "over how many rows", lambda: collapse.count * 1.0
    )
    squares = inputs.declare(
        "squares",
        f"{name}_squares",
        "vector[N]",
        "their squared distances from it, summed",
        lambda: collapse.squares,
    )
    mu, sigma = (
        margin.lowering.printer().text(margin.lowering.named(expr, hint))
        if hint == "sigma"
        else margin.lowering.argument(expr, hint, frame)
        for hint, expr in component.arguments.items()
    )
    return [f"target += pooled_normal({mean}, {squares}, {count}, {mu}, {sigma});"]


def _threaded(margin: Margin, component: Component, y: str, frame: Frame) -> str:
    inputs, family = margin.inputs, component.family
    types = dict.fromkeys(family.needs, "array[] int") | {
        "y": "array[] int" if family.support.is_discrete else "vector"
    }
    if family.support.kind == "nominal":
        types[family.main.stan_name] = "array[] vector"
    function = inputs.names.named(f"{margin.outcome.name}_partial_sum")
    text = (
        templates()
        .get_template("partial_sum.stan.jinja")
        .render(
            name=function,
            stem=family.stan.stem,
            arguments=[(types.get(name, "vector"), name) for name in ("y", *family.stan_arguments)],
        )
    )
    inputs.program.add("functions", text.rstrip())
    threads = inputs.plan.options.threads
    rows = inputs.names.get(("all rows", frame.index), "row_numbers")
    inputs.program.add(
        "transformed_data",
        f"array[{frame.size}] int {rows} = linspaced_int_array({frame.size}, 1, {frame.size});",
    )
    arguments = ", ".join([y, *margin.arguments(component, frame)])
    return f"target += reduce_sum_static({function}, {rows}, {frame.size} %/% {threads} + 1, {arguments});"


def _by_group(margin: Margin) -> list[str]:
    outcome, inputs, frame = margin.outcome, margin.inputs, margin.scored()
    group, y = outcome.by, margin.observed(frame)
    assert group
    levels, named = inputs.group_size(group), inputs.names.named

    def index() -> Array:
        return inputs.scope.rows.groups[group][frame.rows()]

    declare = inputs.program.declare
    order = declare(
        named(f"{outcome.name}_by_group"),
        f"array[{frame.size}] int<lower=1>",
        f"scored rows, sorted by {group.name}",
        lambda: np.argsort(index(), kind="stable") + 1,
    )
    ends = declare(
        named(f"{outcome.name}_group_ends"),
        f"array[{levels}] int<lower=1>",
        "where each level's rows end among them",
        lambda: np.cumsum(np.bincount(index())),
    )
    first = declare(
        named(f"{outcome.name}_group_rows"),
        f"array[{levels}] int<lower=1, upper=N>",
        "one row of each level",
        lambda: (
            np.searchsorted(inputs.kept, frame.rows()[np.unique(index(), return_index=True)[1]]) + 1
        ),
    )
    one_each = Frame(first, levels, "each", frame.rows)
    components = [
        {
            "name": named(margin.hint(component, "log_joint")),
            "rows": named(margin.hint(component, "log_density")),
            "weight": margin.weight(component, one_each),
            "density": margin.of_component(component, "log_density", y, frame),
        }
        for component in outcome.components
    ]
    template = templates().get_template("mixture_by_group.stan.jinja")
    return lines_of(
        template.render(
            group=comment(group.name),
            levels=levels,
            size=frame.size,
            order=order,
            ends=ends,
            components=components,
        )
    )
