"""Other tools' spellings, and brms features that stangen lacks: each is refused by name."""

from collections.abc import Collection

from stangen.errors import StangenError
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.syntax import tree
from stangen.library.families import family_named
from stangen.library.priors import DISTRIBUTIONS

_SERIAL = "Equal correlations are a bar, (1 | subject), and fading ones are ar(trial, subject)."
_LACKING = {
    **dict.fromkeys(("cosy", "unstr"), ("residual covariance matrices", _SERIAL)),
    **dict.fromkeys(("car", "sar", "fcor"), ("spatial terms", "Use brms for this model.")),
    "mmc": ("covariates for each member", "A slope of one column works: (1 + x | mm(a, b))"),
    "lasso": ("lasso priors", "Write b_* ~ horseshoe(), or b_* ~ double_exponential(0, SCALE)."),
}
LACKING_FAMILIES = {
    "hurdle_cumulative": "cumulative",
    "zero_inflated_beta_binomial": "zero_inflated_binomial",
    "frechet": "weibull",
    "cox": "weibull",
}
"""brms's, each with the nearest that stangen has."""
_R_DENSITIES = {
    "dnorm": "normal",
    "dexp": "exponential",
    "dunif": "uniform",
    "dbeta": "beta",
    "dgamma": "gamma",
    "dcauchy": "cauchy",
    "dlnorm": "lognormal",
    "dbern": "bernoulli",
    "dpois": "poisson",
    "dlkjcorr": "lkj",
    "lkj_corr": "lkj",
    "lkj_corr_cholesky": "lkj",
    "Normal": "normal",
    "HalfNormal": "half_normal",
    "N": "normal",
}

_RESULTS = ("b_", "sd_", "cor_", "cutpoint")
_OTHERWISE = {
    "sd": "To standardize a column, write scale(x).",
    **dict.fromkeys(("te", "ti"), "For a product of splines, write t2(x, z)."),
    "pow": "Write x^y.",
    "choose": "Write exp(lchoose(n, k)).",
    "factorial": "Write exp(lfactorial(k)).",
    "custom_family": "Write the log density: y ~ custom(log(rate) - rate*y, lower=0)",
    "ln": "Write log(x).",
    "if_else": "Write ifelse(test, yes, no).",
    "as.numeric": 'A number needs no converting. For a level, write (side == "left").',
}


def refuse_lacking(call: tree.Call) -> None:
    if call.function in _OTHERWISE:
        cause = f"stangen has no {call.function}()."
        raise StangenError(cause, call.span, _OTHERWISE[call.function])
    if call.function in _LACKING:
        feature, fix = _LACKING[call.function]
        cause = f"stangen has no {call.function}(): brms's {feature} are not supported."
        raise StangenError(cause, call.span, fix)


def refuse_statement(node: tree.Node) -> None:
    inside = node.right.walk() if isinstance(node, tree.Tilde) else node.walk()
    for part in inside:
        if isinstance(part, tree.Call):
            refuse_lacking(part)
        if tree.is_call(part, "set_rescor") and part is not node:
            fix = f"Give it a line of its own:\n  {part.text}"
            raise StangenError("set_rescor() is not a term.", part.span, fix)
    if tree.is_call(node, "prior", "set_prior"):
        fix = "Write it as a line of the model:\n  b_* ~ normal(MEAN, SD)"
        raise StangenError(f"stangen has no {node.function}().", node.span, fix)
    if tree.is_operation(node, "<") and "<-" in node.text:
        fix = f"Write:\n  {node.text.replace('<-', '=', 1)}"
        raise StangenError("A definition is written with '=', not '<-'.", node.span, fix)
    if isinstance(node, tree.Definition) and node.text.replace(" ", "") == "nl=TRUE":
        fix = (
            "Leave it out, and give each parameter a prior or a formula:\n  a, b ~ normal(MEAN, SD)"
        )
        raise StangenError("stangen needs no nl=TRUE.", node.span, fix)
    if isinstance(node, tree.Tilde):
        _refuse_target(node)
        _refuse_density(node)


def _refuse_target(node: tree.Tilde) -> None:
    target, right = node.targets[0], node.right.text
    names = [child.text for child in target.children]
    if isinstance(target, tree.Index) and not target.text.startswith(_RESULTS):
        name, index = target.base.text, target.indices[0]
        if isinstance(index, tree.String | tree.Number):
            cause = "To model one level of a column, compare the column with it."
            raise StangenError(cause, target.span, f"Write:\n  {name} == {index.text} ~ {right}")
        fix = f"Write:\n  {name} ~ 1 + (1 | {index.text})"
        raise StangenError("A parameter varies by group through a bar.", target.span, fix)
    bare_sum = isinstance(target, tree.Sum) and all(
        sign > 0 and isinstance(term, tree.Name) for sign, term in target.terms
    )
    if tree.is_call(target, "c") or bare_sum:
        fix = f"List them with commas:\n  {', '.join(names)} ~ {right}"
        raise StangenError("Several names on the left are separated by commas.", target.span, fix)


def _refuse_density(node: tree.Tilde) -> None:
    right, left = node.right, node.targets[0].text
    if not isinstance(right, tree.Call):
        return
    blanks = [part for part in right.children if part.text in ("MEAN", "SD", "SCALE")]
    if blanks and right.function in DISTRIBUTIONS and not family_named(right.function):
        cause = f"{blanks[0].text} is a blank, for you to fill in."
        raise StangenError(cause, blanks[0].span, "Write a number, in the parameter's own units.")
    arguments = [argument.text for argument in right.arguments]
    if right.function == "dbinom" and len(arguments) == 2:
        line = f"{left} | trials({arguments[0]}) ~ binomial({arguments[1]})"
    elif right.function == "bernoulli_logit":
        line = f"{left} ~ bernoulli(inv_logit({', '.join(arguments)}))"
    elif right.function in _R_DENSITIES:
        name = _R_DENSITIES[right.function]
        arguments = [argument.text for argument in right.children]
        line = f"{left} ~ {name}({', '.join(arguments)})"
        may_be_outcome, family = not all(map(is_constant, right.children)), family_named(name)
        if may_be_outcome and name == "normal":
            line = _gaussian_line(left, arguments)
        elif may_be_outcome and family and name in DISTRIBUTIONS:
            line += f"\nAs an outcome's family, {name}() takes the {family.main.meaning} first."
    else:
        return
    if right.function == "dnorm":
        line += "\nThe spread is a standard deviation, as in R, and not JAGS's precision."
    raise StangenError(f"stangen has no {right.function}().", right.span, f"Write:\n  {line}")


def _gaussian_line(left: str, arguments: list[str]) -> str:
    spread = [f"sigma={text}" for text in arguments[1:2] if text != "sigma"]
    return f"{left} ~ gaussian({', '.join([*arguments[:1], *spread])})"


def refuse_formula(node: tree.Tilde, *, is_first: bool, priors: Collection[str]) -> None:
    """For a `~` that is not a prior."""
    target, right = node.targets[0], node.right
    if isinstance(target, tree.Index) and target.text.startswith("cutpoint"):
        raise varying_cutpoints(target)
    if not tree.is_call(right, *priors) or family_named(right.function):
        return
    name = next((part.text for part in target.walk() if isinstance(part, tree.Name)), target.text)
    if right.function == "normal" and (is_first or node.additions):
        line = _gaussian_line(target.text, [argument.text for argument in right.arguments])
        cause = "normal() is a prior; an outcome's family is gaussian."
        raise StangenError(cause, right.span, f"Write:\n  {line}")
    raise StangenError(
        f"This could be a prior of {target.text}, a hierarchy or an outcome.",
        right.span,
        f"For a value for each group, write:\n  {target.text} ~ 1 + (1 | group)\n"
        f"For one value with this prior, add the line:\n  params {name}\n"
        f"For an outcome, name a family:\n  {target.text} ~ gaussian(...)",
    )


def varying_cutpoints(node: tree.Node) -> StangenError:
    return StangenError(
        "Cutpoints take no formula and no bar.",
        node.span,
        "A varying intercept in the outcome's formula moves all of a level's cutpoints together: "
        "(1 | subject)\nIn the cumulative family, this stretches them: disc ~ 0 + (1 | subject)"
        "\nEach level of a factor gets cutpoints of its own from thres(gr=item).",
    )
