"""Random arithmetic: named parameters, functions, states and values by option."""

from generated.formulas import formula, true_value

UNARY = ["tanh({})", "inv_logit({})", "sin({})", "softplus({})", "-{}", "({})^2", "Phi({})"]
BINARY = ["({} + {})", "({} - {})", "{} * {}", "{} / (1 + ({})^2)", "max({}, {} + 9)"]
BINARY += ["ifelse(z > 0, {}, {})", 'ifelse(side == "far" and not flag, {}, {})']
BINARY += ["ifelse(u > 0, {} * log(u), {})"]

STATES = [
    ("M", "state M = {} -> (M + {}) / 2"),
    ("M[item]", "state M[item] = {} -> (M[item] + {}) / 2"),
    ("M[arm] - M[1]", "state M[arm] = {} -> {} else M / 2"),
    ('M[cond, "far"]', "state M[cond, side] = {} -> (M[cond, side] + {}) / 2"),
    ("M[reward] - M[1 - reward]", "state M[reward] = {} -> (M[1 - reward] + {}) / 2"),
    ("M[4 - arm] - mean(M)", "state M[arm] = c({}, 0, 1) -> {} else M / 2 + M[3] / 4"),
    ('M[ifelse(x > 0, side, "far")]', "state M[side] = {} -> {}"),
    ("M[ifelse(z > 0, item, 2*reward + 1)] + log_sum_exp(M)", "state M[item] = {} -> {}"),
]
"""How a state M is read, and its line, with blanks for its start and for what it learns."""


def parameter(draft, link=None, *, varies=0.5):
    """Its name. It has a prior, and perhaps a formula."""
    name = draft.name("theta")
    link = link or draft.one_of("", "", "log", "logit", "softplus", "probit")
    target = f"{link}({name})" if link else name
    if draft.chance(0.08):
        scale = draft.name("tau")
        draft.add(f"params {name}", f"{target} ~ normal(0, {scale})", f"{scale} ~ gamma(4, 8)")
    else:
        draft.add(f"{target} ~ {draft.one_of('normal(0, 0.5)', 'student_t(5, 0.2, 0.4)')}")
    if draft.chance(varies) and not draft.is_full:
        draft.add(f"{target} ~ {formula(draft)}")
    return name


def expression(draft, leaves, depth):
    if depth == 0:
        return draft.choice(leaves)
    if draft.chance(0.35):
        return draft.choice(UNARY).format(expression(draft, leaves, depth - 1))
    return draft.choice(BINARY).format(*(expression(draft, leaves, depth - 1) for _ in range(2)))


def arithmetic(draft):
    """A sum whose terms each hold a parameter."""
    if draft.is_full:
        return f"{parameter(draft)} * {draft.choice(['x', *draft.columns])}"
    kinds = [_product, _function, _definition, _by_option]
    if not draft.is_paired:
        kinds += [_state, _state, _lag, _true_value]
    terms = [kind(draft) for kind in draft.sample(kinds, draft.one_of(0, 1, 1, 1, 2))]
    return " + ".join([parameter(draft, draft.one_of("", "softplus"), varies=0.8), *terms])


def _slope(draft):
    return parameter(draft, varies=0.15)


def _product(draft):
    slope = _slope(draft)
    return f"{slope} * tanh(x + {expression(draft, ['x', 'z', 'size', '0.5', slope], 2)})"


def _function(draft):
    name = draft.name("utility")
    draft.add(f"{name}(value, power) = sign(value) * abs(value)^power")
    return f"{name}(z, power={parameter(draft, 'log', varies=0.15)})"


def _definition(draft):
    name, slope = draft.name("part"), _slope(draft)
    draft.add(f"{name} = {slope}*u + tanh({expression(draft, ['x', 'share', slope], 1)})")
    return f"{slope}*{name}"


def _by_option(draft):
    name = draft.name("worth")
    if draft.chance(0.5):
        draft.add(f"{name}[cond] = c(a=x, c={_slope(draft)}, b=0.5)")
    else:
        draft.add(f"{name}[cond] ~ normal(0, 0.5)", f'{name}["b"] ~ constant(0)')
    return f"{_slope(draft)} * ({name}[cond]{draft.one_of('', f' - mean({name})')})"


def _lag(draft):
    draft.add_sequence()
    return f"lag({_slope(draft)} * {draft.choice(['u', *draft.columns])}, start=0)"


def _true_value(draft):
    return f"{_slope(draft)} * ({true_value(draft)})".replace(":", "*")


def _state(draft):
    name, rate = draft.name("memory"), _slope(draft)
    read, line = (part.replace("M", name) for part in draft.choice(STATES))
    news = draft.choice(["x", _reward(draft), *draft.columns])
    update = f"tanh({news} + {expression(draft, ['z', rate, 'position()/8', f'({read})'], 1)})"
    draft.add_sequence()
    draft.add(line.format(parameter(draft, varies=0) if draft.chance(0.3) else "0.5", update))
    return f"{rate} * ({read})"


def _reward(draft):
    if draft.chance(0.4):
        draft.add("reward ~ bernoulli(ifelse(flag, 0.8, 0.3))")
    return "reward"


def option_values(draft, column):
    """A vector over the levels of a column of options."""
    name = draft.name("value")
    if not draft.is_paired and draft.chance(0.5):
        rate, rest = parameter(draft, "logit", varies=0.3), draft.one_of("", f" else 0.9*{name}")
        update = f"{name}[{column}] + {rate}*({_reward(draft)} - {name}[{column}])"
        draft.add_sequence()
        draft.add(f"state {name}[{column}] = 0 -> {update}{rest}")
        return f"{parameter(draft)}*{name}"
    if draft.chance(0.6):
        draft.add(f"{name}[{column}] = c(down=0, left={arithmetic(draft)}, up=z)")
    else:
        draft.add(f"{name}[{column}] ~ normal(0, 0.5)", f"{name}[{column}] ~ {formula(draft)}")
    return name
