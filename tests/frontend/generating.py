"""Random models over the columns of `tables.mixed`, from all parts of the grammar."""

import re

TERMS = ["x", "z", "cond", "flag", "x:z", "x*side", "log(size)", "poly(z, 2)", "factor(arm)"]
TERMS += ["scale(share)", "offset(size)", "C(cond, sum)", "I(x > 0)"]
TERMS += ["mo(item)", "mo(x > 0)", "mo(other + 1)", "z:mo(pmin(item, 2))", "mo(arm + other)"]
OUTCOMES = [
    "y", "y | student", "y | weights(size)", "y | se(size)", "y | cens(flag)", "y | trunc(lb=-9)",
    "y | skew_normal", "choice", "choice | bernoulli(probit)", "k | trials(n)", "count | poisson",
    "count | negbinomial", "count | zero_inflated_poisson", "count | hurdle_poisson",
    "rt | lognormal", "rt | shifted_lognormal", "rt | gamma", "rt | weibull + cens(flag)",
    "log(rt)", "rt | exgaussian", "rating | cumulative", "confidence | ordered_beta",
    "share | beta",
]  # fmt: skip
SMOOTH = ["tanh({})", "inv_logit({})", "sin({})", "softplus({})", "exp(tanh({}))", "-{}", "({})^2"]
JOINS = ["({} + {})", "({} - {})", "{} * {}", "{} / (1 + ({})^2)", "ifelse(z > 0, {}, {})"]
JOINS += ['ifelse(side == "left" and not flag, {}, {})', "max({}, {} + 9)"]
HYPERPRIORS = [
    ["b_* ~ normal(0, tau)", "tau ~ lognormal(-1, 0.3)"],
    ["b_* ~ student_t(4, tau/2, exp(tau)/3)", "tau ~ normal(0, 0.3)"],
]


def expression(rng, leaves, depth=2):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    if rng.random() < 0.35:
        return rng.choice(SMOOTH).format(expression(rng, leaves, depth - 1))
    return rng.choice(JOINS).format(*(expression(rng, leaves, depth - 1) for _ in range(2)))


def bars(rng):
    groups = rng.sample(["subject", "item", "lab:side"], rng.choice([0, 1, 1, 2]))
    joins = {"subject": ["|", "||", "|p|"]}
    return [
        f"({rng.choice(['1', 'x', '0 + z', 'flag'])} {rng.choice(joins.get(g, ['|', '||']))} {g})"
        for g in groups
    ]


def wilkinson(rng):
    return " + ".join(["1", *rng.sample(TERMS, rng.choice([0, 1, 1, 2])), *bars(rng)])


def arithmetic(rng):
    """The right side, and the lines that it needs."""
    lines, leaves = [], ["x", "z", "size", "0.5", "2", "theta"]
    for name in ("theta", "kappa1"):
        link = rng.choice(["{}", "log({})", "logit({})", "softplus({})"]).format(name)
        lines.append(f"{link} ~ normal(0, 0.5)")
        if rng.random() < 0.5:
            lines.append(f"{link} ~ {wilkinson(rng)}")
    states = [
        ("m", "state m = {} -> (m + {}) / 2"),
        ("q[item]", "state q[item] = {} -> (q[item] + {}) / 2"),
        ("v[arm] - v[1]", "state v[arm] = {} -> {} else v / 2"),
        ('w[cond, "left"]', "state w[cond, side] = {} -> (w[cond, side] + {}) / 2"),
        ("u[other] - u[1 - other]", "state u[other] = {} -> (u[1 - other] + {}) / 2"),
        ("s[4 - arm] - s[pmax(arm, 2)]", "state s[arm] = {} -> {} else s / 2 + s[3] / 4"),
        ('h[ifelse(x > 0, side, "left")] * (side != cond)', "state h[side] = {} -> {}"),
        ("g[ifelse(z > 0, item, 2*other + 1)] + max(g)", "state g[item] = {} -> {}"),
    ]
    chosen = rng.sample(states, rng.choice([0, 0, 1, 2]))
    lines += ["sequence trial | subject"] * bool(chosen)
    for read, line in chosen:
        update = f"tanh({expression(rng, [*leaves, 'position()', f'({read})'], 1)})"
        lines.append(line.format(rng.choice(["0", "0.5", "theta"]), update))
    lines.append(f"d = {' + '.join([expression(rng, leaves), *(read for read, _ in chosen)])}")
    return f"tanh(theta*x) + tanh(kappa1 * {expression(rng, leaves, 1)} + d)", lines


def model(rng):
    """Its statements, with the first outcome first."""
    left, lines = rng.choice(OUTCOMES), []
    right, lines = arithmetic(rng) if rng.random() < 0.6 else (wilkinson(rng), [])
    if rng.random() < 0.3:
        lines.append(f"y2 | gaussian ~ {wilkinson(rng)}")
        lines += [f"sigma_y2 ~ {wilkinson(rng)}"] * (rng.random() < 0.3)
        if rng.random() < 0.6 and not any(part in left for part in ("weights", "trunc", "log(")):
            lines.append(f"copula({left.split()[0]}, y2)")
    if re.search(r"\| [\w:]+\)", " ".join([right, *lines])):
        lines.append("sd_* ~ normal(0, 0.3)")
    lines += rng.choice([[], [], ["b_* ~ normal(0, 0.3)"], rng.choice(HYPERPRIORS)])
    return [f"{left} ~ {right}", *lines]
