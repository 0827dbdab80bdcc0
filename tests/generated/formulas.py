"""Random formulas of columns: terms and bars."""

PLAIN = {
    "x": ["x", "x", "scale(x)", "I(x > 0)", "x*flag", "x:flag"],
    "z": ["z", "center(z)", "I(z^2)", "offset(z/4)"],
    "size": ["log(size)", "offset(log(size))"],
    "cond": ["cond", "C(cond, sum)", 'relevel(cond, "b")'],
    "side": ["side", "side/share"],
    "arm": ["factor(arm)"],
}
"""Terms by the column that they use. A formula takes each column once, and so is not collinear."""

CURVES = {
    "x": ["s(x, k=4)", 's(x, bs="cr", k=4)', "s(x, by=flag, k=3)", "poly(x, 2)", "ns(x, df=2)"],
    "z": ["t2(z, u, k=3)", "s(z, u, k=5)", "bs(z, df=3)", "s(z, by=share, k=3)"],
    "size": ["gp(size, k=4)", "gp(size, u, k=2, c=2)", 's(size, bs="cc", k=4, knots=c(0, 1))'],
    "arm": ["gp(arm)", 'gp(arm, by=flag, cov="matern32")', 'gp(arm, by=u, cov="exponential")'],
    "dose": ["mo(dose)", "mo(dose)*u", "mo(dose):flag", "mo(pmin(dose, 2))"],
}
MEASURED = ["me(noisy, error)", "me(noisy, error) + me(noisy2, 0.4)", "me(noisy, error):u"]
MEASURED += ["me(trait, trait_error, gr=subject)"]
IMPUTED = ["gaussian + mi() ~ u", "student + mi() ~ 1", "gaussian + mi(error) ~ 1 + (1 | item)"]
LAGS = ["lag(u, start=0)", "lag(u)", 'lag(side, start="far")', "lag(lag(reward, start=0), start=1)"]

GROUPS = {
    "subject": ["subject"] * 3 + ["gr(subject, by=lab)", 'gr(subject, dist="student")'],
    "item": ["item", "gr(item, centered=true)", "gr(item, centered=false)"],
    "grade": ["gr(grade, cov=A)"],
    "site": ["site", "lab:side"],
    "members": ["mm(arm, grade)", "mm(arm, grade, weights=cbind(size, share))"],
}


def formula(draft, *, intercept="1"):
    if draft.is_full:
        draft.has_coefficients = True
        return f"{intercept} + {draft.choice(['x', 'side', *draft.columns])}"
    columns = draft.sample(sorted({*PLAIN, *CURVES}), draft.one_of(0, 1, 1, 2))
    terms = [_term(draft, column) for column in columns]
    if not draft.is_paired and draft.chance(0.15):
        terms.append(true_value(draft))
    if not draft.is_paired and draft.chance(0.1):
        draft.add_sequence()
        terms.append(draft.choice(LAGS))
    if draft.columns and draft.chance(0.3):
        terms.append(draft.choice(draft.columns))
    if intercept == "0" and not terms:
        terms = ["u"]
    draft.has_coefficients |= any(not term.startswith(("offset", "gp")) for term in terms)
    return " + ".join([intercept, *terms, *bars(draft)])


def _term(draft, column):
    is_curve = column in CURVES and (column not in PLAIN or draft.chance(0.4))
    return draft.choice((CURVES if is_curve else PLAIN)[column])


def true_value(draft):
    if draft.chance(0.6):
        return draft.choice(MEASURED)
    if not any(line.startswith("patchy") for line in draft.outcomes):
        draft.outcomes.append(f"patchy | {draft.choice(IMPUTED)}")
    return "mi(patchy)"


def bars(draft):
    found = []
    for name in draft.sample(list(GROUPS), draft.one_of(0, 0, 0, 0, 1, 1, 1, 2)):
        group = draft.groups.setdefault(name, draft.choice(GROUPS[name]))
        effects = draft.one_of("1", "1", "1 + x", "0 + z", "flag", "0 + side")
        found.append(f"({effects} {draft.one_of('|', '||', f'| id_{name} |')} {group})")
        draft.has_bars = True
    return found
