"""Random outcomes: a family or a mixture, with the additions that the manual lets it have."""

from generated.expressions import arithmetic, parameter
from generated.families import OF_COLUMN, distribution, variability
from generated.formulas import formula

from stangen.library.families import FAMILIES

UNORDERED = ("option", "cbind(k1, k2, k3)", "cbind(p1, p2, p3)")
BOUNDS = {
    "y": ["lb=-4", "lb=-4, ub=top"],
    "rt": ["lb=0.3", "ub=top", "lb=0.3, ub=6"],
    "amount": ["ub=top"],
    "angle": ["lb=-3.1"],
    "portion": ["lb=0.05, ub=0.95"],
    "cover": ["ub=0.95"],
    "slider": ["lb=0, ub=1"],
    "k": ["ub=6"],
    "count": ["ub=top", "lb=0, ub=8"],
}
"""The columns that can be censored and truncated, with bounds that hold their values."""

ORDINAL_LINKS = ["logit", "probit", "cloglog", "cauchit"]
TRANSFORMED = {"y": ["y/2", "asinh(y)"], "rt": ["1.1*rt"], "count": ["count + 1"]}
CONTAMINANTS = {"y": "uniform(lower=-5, upper=5)", "rt": "uniform(lower=0, upper=6)"}


class Outcome:
    """Each method adds to the draft, or gives a part of the outcome's line."""

    def __init__(self, draft, column, family, *, is_margin, weights):
        self.draft, self.column, self.is_margin, self.weights = draft, column, is_margin, weights
        self.name = column.removeprefix("cbind(").removesuffix(")").replace(", ", "_")
        self.has_decision = family in ("wiener", "race")
        self.family, self.families = family, OF_COLUMN[column].split()
        self.mixing = self._mixing()
        self.response = column
        if column in TRANSFORMED and draft.chance(0.15):
            self.response = draft.choice(TRANSFORMED[column])
        self.is_censored = column in BOUNDS and self.mixing != "by" and draft.chance(0.25)
        self.is_censored &= draft.may_censor
        self.decision = self._decision()

    def _mixing(self):
        kinds = ["row"]
        if not (self.is_margin or self.weights):
            kinds += ["by"] if self.draft.is_paired else ["by", "markov", "markov"]
        return self.draft.choice(kinds) if self.draft.chance(0.35) else None

    def _decision(self):
        """A censored row has none."""
        if not self.has_decision:
            return None
        if self.family == "race":
            return "first_home" if self.is_censored else "winner"
        return "answer" if self.is_censored else "response"

    def write(self):
        draft, additions = self.draft, self._additions()
        is_regression = not self.mixing and self.family in FAMILIES and draft.chance(0.65)
        if is_regression:
            additions, right = [self._family_with_link(), *additions], self._regression(additions)
        else:
            right = self._outright()
        left = f"{self.response} | {' + '.join(additions)}" if additions else self.response
        # The first line is the main outcome, whatever mi() has added before it.
        draft.outcomes.insert(0, f"{left} ~ {right}")
        self._family_formula()
        if self.column not in UNORDERED:
            draft.columns.append(self.column)

    def _additions(self):
        draft, found = self.draft, []
        if self.column == "k":
            found.append("trials(n)")
        if self.decision:
            found.append(f"dec({self.decision})")
        if self.is_censored:
            takes_any = self.column in ("y", "rt") and self.response == self.column
            is_any = takes_any and not self.decision and draft.chance(0.5)
            found.append("cens(status, 5)" if is_any else "cens(late)")
        if self.column in BOUNDS and self.mixing in (None, "row") and draft.chance(0.2):
            found.append(f"trunc({draft.choice(BOUNDS[self.column])})")
        if self.weights:
            found.append(f"weights({self.weights})")
        if draft.is_paired:
            found.append("per(subject:pair)")
        if draft.chance(0.1):
            found.append("subset(kept)")
        if self.family in ("poisson", "negbinomial") and not self.mixing and draft.chance(0.4):
            found.append("rate(size)")
        if self.family in ("gaussian", "student") and draft.chance(0.3):
            self.families = [self.family]
            found.append("se(error, sigma=true)")
        if self.column == "rating" and draft.chance(0.3):
            found.append(draft.one_of("thres(4)", "thres(3, gr=lab)"))
        return found

    def _family_with_link(self):
        family = FAMILIES[self.family]
        links = ORDINAL_LINKS if self.column == "rating" else family.main.links
        options = variability(self.draft, self.family)
        if self.draft.chance(0.3):
            options.insert(0, f'link="{self.draft.choice(links)}"')
        return f"{self.family}({', '.join(options)})" if options else self.family

    def _regression(self, additions):
        draft, added = self.draft, " ".join(additions)
        is_arithmetic = self.column not in UNORDERED and draft.chance(0.3)
        right = arithmetic(draft) if is_arithmetic else formula(draft)
        is_sequential = self.family in ("sratio", "cratio", "acat")
        if is_sequential and not is_arithmetic and "gr=" not in added and draft.chance(0.4):
            right += " + cs(error)"
        is_plain = not any(word in added for word in ("cens", "trunc", "se(", "per("))
        if self.family in ("gaussian", "student") and is_plain and draft.chance(0.7):
            right += " + " + draft.one_of("ar", "ma", "arma") + "(trial, subject)"
        return right

    def _outright(self):
        draft, among = self.draft, ""
        chosen = self.decision or self.column
        if self.family in ("categorical", "race") and draft.chance(0.5):
            offers = "winner" if self.decision else "option"
            among = f", among=c({offers}_a, {offers}_b)"
        subject = chosen if self.family == "race" else self.column
        first = distribution(draft, self.family, subject, self.response, among=among)
        if not self.mixing:
            return first
        if self.column in CONTAMINANTS and self.families[1:] and draft.chance(0.4):
            second = CONTAMINANTS[self.column]
        else:
            family = self.family if self.decision else draft.choice(self.families)
            second = distribution(draft, family, subject, self.response, among=among, is_main=False)
        if self.mixing == "by":
            return f"mixture({parameter(draft, 'logit', varies=0)}, {first}, {second}, by=subject)"
        weight = parameter(draft, "logit", varies=0.3)
        if self.mixing == "markov":
            draft.add_sequence()
            weight = f"markov({weight}, {draft.one_of('0.7', '1, start=0.8', weight)})"
        elif draft.chance(0.2):
            weight = f"{weight}*ifelse(flag, 1, 0.5)"
        return f"mixture({weight}, {first}, {second})"

    def _family_formula(self):
        others = FAMILIES[self.family].parameters[1:] if self.family in FAMILIES else ()
        if others and self.draft.chance(0.35):
            name = self.draft.choice(others).name
            right = formula(self.draft, intercept="0" if name == "disc" else "1")
            self.draft.family_formulas.append((name + "1" * bool(self.mixing), self.name, right))
