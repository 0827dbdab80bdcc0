"""One family's density over many rows, as a single Stan statement."""

from stangen.ir import algebra
from stangen.ir.expressions import Number
from stangen.ir.spec import Component
from stangen.ir.writing import ATOM
from stangen.library.families import FAMILIES
from stangen.stan.inputs import Frame
from stangen.stan.margins import Margin
from stangen.stan.printing import REAL, level_of
from stangen.stan.program import templates


def statement(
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
    codes: dict[str, str] = {name: trials or margin.need(name, frame) for name in family.needs}
    printer = margin.lowering.printer(frame.index)
    for parameter in family.parameters:
        hint = parameter.stan_name if parameter == main and scale != "identity" else parameter.name
        value = margin.lowering.named(values[parameter.name], margin.hint(component, hint))
        codes[parameter.name] = printer.text(value, ATOM)
        may_be_faster = margin.inputs.plan.is_optimized and scale in family.stan.faster
        if parameter == main and may_be_faster and level_of(value) != REAL:
            codes["no_columns"] = _no_columns(margin, frame)
            statements = family.stan.faster
    return statements[scale].format(**codes)


def two_way_choice(margin: Margin, component: Component, frame: Frame) -> str:
    """A softmax over two levels is a logistic regression on their difference, and faster so."""
    is_second = algebra.subtract(margin.outcome.response, Number(1.0))
    (logits,) = margin.arguments(component, frame)
    right = (
        FAMILIES["bernoulli"]
        .stan.faster["logit"]
        .format(mu=f"{logits}[2] - {logits}[1]", no_columns=_no_columns(margin, frame))
    )
    return f"{margin.observed(frame, is_second, 'is_second')} ~ {right};"


def _no_columns(margin: Margin, frame: Frame) -> str:
    name = margin.inputs.names.get(("no columns", frame.index), "no_columns")
    remark = "the GLM form is faster, even with no columns"
    margin.inputs.program.add_once(
        "transformed_data", f"matrix[{frame.size}, 0] {name};  // {remark}"
    )
    return name


def threaded(margin: Margin, component: Component, y: str, frame: Frame) -> str:
    """A statement that gives each thread an equal share of the rows."""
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
    inputs.program.add_once(
        "transformed_data",
        f"array[{frame.size}] int {rows} = linspaced_int_array({frame.size}, 1, {frame.size});",
    )
    arguments = ", ".join([y, *margin.arguments(component, frame)])
    share = f"{frame.size} %/% {threads} + 1"
    return f"target += reduce_sum_static({function}, {rows}, {share}, {arguments});"
