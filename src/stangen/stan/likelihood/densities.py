"""One family's density over many rows, as a single Stan statement."""

from stangen.ir import algebra
from stangen.ir.expressions import Number
from stangen.ir.outcomes import Component
from stangen.ir.writing import ATOM
from stangen.library.families import FAMILIES
from stangen.stan.family_functions import typed_arguments
from stangen.stan.inputs import RowSubset
from stangen.stan.likelihood.margins import Margin
from stangen.stan.printing import REAL, extent_of
from stangen.stan.program import from_template
from stangen.stan.tree import Sample, Target


def distribution(
    margin: Margin, component: Component, subset: RowSubset, trials: str | None = None
) -> str | None:
    """The right side of `y ~ ...`, on the scale that keeps most digits."""
    family = FAMILIES["binomial"] if trials else component.family
    statements, main = family.stan.statements, family.main
    if not statements:
        return None
    natural = component.arguments[main.name]
    exact = algebra.exact_on_scale(main.working, natural)
    scale = main.working if exact and main.working in statements else "identity"
    if scale not in statements:
        return None
    values = {**component.arguments, main.name: exact if exact and scale != "identity" else natural}
    codes: dict[str, str] = {name: trials or margin.need(name, subset) for name in family.needs}
    printer = margin.lowering.printer(subset.index)
    for parameter in family.parameters:
        hint = parameter.stan_name if parameter == main and scale != "identity" else parameter.name
        value = margin.lowering.named(values[parameter.name], margin.hint(component, hint))
        codes[parameter.name] = printer.text(value, ATOM)
        may_be_faster = margin.inputs.plan.is_optimized and scale in family.stan.faster
        if parameter == main and may_be_faster and extent_of(value) != REAL:
            codes["no_columns"] = _no_columns(margin, subset)
            statements = family.stan.faster
    return statements[scale].format(**codes)


def two_way_choice(margin: Margin, component: Component, subset: RowSubset) -> Sample:
    """A softmax over two levels is a logistic regression on their difference, and faster so."""
    is_second = algebra.subtract(margin.position, Number(1.0))
    (logits,) = margin.arguments(component, subset)
    statement, none = FAMILIES["bernoulli"].stan.faster["logit"], _no_columns(margin, subset)
    right = statement.format(mu=f"{logits}[2] - {logits}[1]", no_columns=none)
    return Sample(margin.observed(subset, is_second, "is_second").code, right)


def _no_columns(margin: Margin, subset: RowSubset) -> str:
    key, remark = ("no columns", subset.index), "the GLM form is faster, even with no columns"
    return margin.inputs.derive(key, "no_columns", f"matrix[{subset.size}, 0]", None, remark)


def threaded(margin: Margin, component: Component, y: str, subset: RowSubset) -> Target:
    """A statement that gives each thread an equal share of the rows."""
    inputs, family = margin.inputs, component.family
    function = inputs.names.named(f"{margin.outcome.name}_partial_sum")
    context = {"name": function, "stem": family.stan.stem, "arguments": typed_arguments(family)}
    source = from_template("partial_sum.stan.jinja", shared=family.shared_arguments, **context)
    inputs.program.functions.append(source.text.rstrip())
    inputs.program.is_threaded = True
    threads = inputs.plan.options.threads
    value = f"linspaced_int_array({subset.size}, 1, {subset.size})"
    rows = inputs.derive(("rows", subset.index), "row_numbers", f"array[{subset.size}] int", value)
    arguments = ", ".join([y, *margin.arguments(component, subset)])
    share = f"{subset.size} %/% {threads} + 1"
    return Target(f"reduce_sum_static({function}, {rows}, {share}, {arguments})")
