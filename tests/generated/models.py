"""A seed's model: its text, its table, and how it is compiled."""

import re
from dataclasses import dataclass

import pandas as pd
from generated import tables
from generated.draft import Draft
from generated.families import OF_COLUMN
from generated.formulas import formula
from generated.outcomes import UNORDERED, Outcome

import stangen

KINDS = [(column, family) for column, names in OF_COLUMN.items() for family in names.split()]
KINDS += 3 * [("y", "gaussian"), ("y", "student"), ("rt", "wiener"), ("rt", "race")]
KINDS += 2 * [("y", "gaussian"), ("option", "categorical"), ("count", "poisson")]
"""An outcome's column and family. Those that take the most features come several times."""

WAYS = [{}, {"parameterization": "centered"}, {"parameterization": "noncentered"}]
WAYS += [{"optimize": False}, {"optimize": False, "parameterization": "centered"}]

COEFFICIENT_PRIORS = [
    ["b_* ~ normal(0, 0.3)"],
    ["b_* ~ normal(0, spread)", "spread ~ lognormal(-1, 0.3)"],
    ["b_* ~ student_t(4, spread/2, exp(spread)/3)", "spread ~ normal(0, 0.3)"],
    ["b_* ~ horseshoe(df=3, scale_global=0.3, autoscale=false)"],
    ["b_* ~ R2D2(autoscale=false)"],
]


@dataclass(frozen=True, eq=False)
class Case:
    text: str
    table: pd.DataFrame
    options: dict

    @property
    def columns(self):
        """Those that the text names."""
        return [name for name in self.table if re.search(rf"\b{name}\b", self.text)]

    def model(self):
        """Whatever has no default prior is given one."""
        options = self.options | ({"tables": {"A": tables.KINSHIP}} if "cov=A" in self.text else {})
        model = stangen.Model(self.text, self.table, **options)
        lacking = [name for name, p in model.compiled.parameters.items() if p.prior is None]
        if not lacking:
            return model
        priors = dict.fromkeys(lacking, "normal(0, 0.5)")
        return stangen.Model(self.text, self.table, priors=priors, **options)


def generated(seed):
    draft = Draft(seed)
    # The first outcome takes the kinds in turn, in steps that are prime to their number.
    _write_outcomes(draft, KINDS[11 * seed % len(KINDS)])
    if draft.has_coefficients and draft.chance(0.6):
        draft.add(*draft.choice(COEFFICIENT_PRIORS))
    if draft.has_bars and draft.chance(0.6):
        draft.add(f"sd_* ~ {draft.one_of('normal(0, 0.3)', 'lognormal(-1, 0.5)')}")
    case = Case(draft.text, tables.table(seed), draft.choice(WAYS))
    # Each row of me() or mi() would be a parameter, and the Jacobian takes time for each.
    if not (draft.is_paired or re.search(r"\bm[ei]\(", case.text)) and draft.chance(0.4):
        case = Case(case.text, tables.repeating(seed), {})
    return Case(case.text, _untidy(draft, case), case.options)


def _write_outcomes(draft, first):
    families = dict([*draft.choices(KINDS, k=draft.one_of(0, 0, 0, 0, 0, 1, 1, 1, 1, 2)), first])
    columns = draft.sample(list(families), len(families))
    margins = [column for column in columns if column not in UNORDERED]
    margins = margins if margins[1:] and draft.chance(0.65) else []
    # A row with three discrete or censored values has latent uniforms, which the evaluator
    # integrates out. So one of three margins is continuous, and none is censored.
    margins = margins if {"y", "rt", "portion", "angle"} & {*margins} else margins[:2]
    draft.may_censor = len(margins) < 3
    weights = "w" if draft.chance(0.2) else None
    if margins:
        draft.add(f"copula({', '.join(margins)})")
        if draft.chance(0.5):
            draft.add(f"rescor ~ {formula(draft)}")
    for column in columns:
        Outcome(
            draft, column, families[column], is_margin=column in margins, weights=weights
        ).write()
    if not margins and not draft.is_paired and draft.chance(0.08):
        draft.outcomes += [f"mvbind(y2, y3) | gaussian ~ {formula(draft)}"]


def _untidy(draft, case):
    """Its table, perhaps with missing cells and in another order."""
    table = case.table
    if draft.chance(0.4):
        never_missing = {"subject", "trial", "kept", "lab", "error", "trait_error"}
        never_missing |= {"option_a", "option_b", "winner_a", "winner_b"}
        columns = [name for name in case.columns if name not in never_missing]
        table = tables.with_gaps(table, draft.sample(columns, min(2, len(columns))), draft)
    if draft.is_paired:
        table = tables.in_pairs(table)
    return table.iloc[draft.sample(range(len(table)), len(table))] if draft.chance(0.5) else table
