"""What a number is, where its name could pass for something else.

A parameter with a formula has a value on each row. One number under its name is an intercept, or
follows from intercepts, so whatever shows that number also says what it leaves out.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from stangen.errors import listing
from stangen.ir import expressions as ex
from stangen.ir.groups import Group
from stangen.ir.layout import Layout
from stangen.ir.spec import Predictor, Spec
from stangen.ir.terms import Term
from stangen.ir.writing import written
from stangen.numeric.levels import first_rows, group_columns
from stangen.numeric.rows import Rows
from stangen.posterior.draws import result_names


@dataclass(frozen=True)
class Meaning:
    text: str
    """What follows "noise is"."""
    holds_predictors: bool = False
    """It is taken at values of the predictors that may be far from the rows'."""


Meanings = Mapping[str, Meaning]


def has_group_effects(spec: Spec, roots: Iterable[ex.Expr]) -> bool:
    """In their own formulas, or in those of the parameters that they use."""
    return any(isinstance(part, ex.Linear) and spec.varying(part.name) for part in spec.walk(roots))


def population_meanings(layout: Layout) -> dict[str, Meaning]:
    """By the summary's names."""
    spec, names, found = layout.spec, set(result_names(layout)), {}
    for predictor in spec.predictors.values():
        if predictor.is_outcome or () not in predictor.terms:
            continue
        if held := _held(spec, [predictor], [], lambda _: False):
            found[predictor.intercept_name] = Meaning(f"the value {held}", holds_predictors=True)
        if predictor.link != "identity":
            peers = [spec.predictors[name] for name in predictor.peers]
            held = _held(spec, peers, [], lambda _: False)
            is_median = any(map(spec.varying, predictor.peers))
            parts = ["the median group's value, not the mean"] if is_median else []
            if parts := [*parts, *([f"the value {held}"] if held else [])]:
                found[predictor.name] = Meaning("; ".join(parts), bool(held))
    return {name: meaning for name, meaning in found.items() if name in names}


def level_meanings(layout: Layout, rows: Rows, group: Group) -> dict[str, Meaning]:
    """By the names that `level_values` may give."""
    found: dict[str, Meaning] = {}
    for effect in layout.effects[group]:
        predictor = layout.spec.predictors[effect.predictor]
        if predictor.is_outcome:
            continue
        if effect.term and predictor.link != "identity":
            meaning = Meaning(f"on the {predictor.link} scale")
            found |= dict.fromkeys([effect.label, f"{effect.label} (deviation)"], meaning)
        elif not effect.term and (own := _of_level(layout, rows, group, predictor)):
            found |= dict.fromkeys([predictor.name, predictor.intercept_name], own)
    return found


def _of_level(layout: Layout, rows: Rows, group: Group, predictor: Predictor) -> Meaning | None:
    spec = layout.spec
    peers = [spec.predictors[name] for name in predictor.peers]
    is_constant: Callable[..., bool] = (
        (lambda *_: False) if group.is_multiple else first_rows(layout, rows, group, predictor)[1]
    )
    bars = [bar for name in predictor.peers for bar in spec.varying(name)]
    crossed = [g for g, _ in bars if g != group and not is_constant(*group_columns(spec, g))]
    held = _held(spec, peers, [term for g, term in bars if g not in crossed], is_constant)
    others = listing(dict.fromkeys(other.name for other in crossed))
    text = ", ".join(filter(None, [held, others and f"for the median {others}"]))
    return Meaning(f"each level's value {text}", bool(held)) if text else None


def _held(
    spec: Spec, peers: list[Predictor], varying: list[Term], is_kept: Callable[[ex.Expr], bool]
) -> str:
    """How the parts of the formulas that are not kept are held."""
    terms = [term for peer in peers for term in peer.terms if term]
    curves = [term for term in terms if term[0].expansion == "added"]
    common = [factor for term in terms if term not in curves for factor in term]
    own = [factor for term in varying for factor in term]
    # A level's values are coded as its bar is: `center(x) + (x | g)` has them at an x of 0.
    recoded = [spec.columns([factor.expr]) for factor in own if factor not in common]
    common = [factor for factor in common if spec.columns([factor.expr]) not in recoded]
    factors = {factor.name: factor for factor in [*common, *own] if not is_kept(factor.expr)}
    numbers = [name for name, factor in factors.items() if not factor.has_levels]
    summed = [name for name, f in factors.items() if f.is_categorical and not f.is_lookup]
    levelled = [name for name in factors if name not in (*numbers, *summed)]
    bodies = dict.fromkeys(written(p.body) for p in peers if p.body and not is_kept(p.body))
    settings = [
        numbers and f"{listing(numbers)} at 0",
        levelled and f"{listing(levelled)} at the reference",
        summed and f"{listing(summed)} at the average level",
        bodies and f"{listing(bodies)} left out",
    ]
    parts = [f"with {listing(filter(None, settings))}"] if any(settings) else []
    if not all(is_kept(factor.expr) for term in curves for factor in term):
        parts.append("before its curves are added")
    return ", ".join(parts)


def sentences(meanings: Meanings, names: Iterable[str]) -> list[str]:
    """What those of the names are that need it, and where to get what they are not."""
    alike: dict[Meaning, list[str]] = {}
    for name in filter(meanings.__contains__, dict.fromkeys(names)):
        alike.setdefault(meanings[name], []).append(name)
    lines = [
        f"{listing(same, most=len(same))} {'are' if same[1:] else 'is'} {meaning.text}."
        for meaning, same in alike.items()
    ]
    if any(meaning.holds_predictors for meaning in alike):
        lines.append(
            "For a parameter's average over the rows, overall or by group, use fit.means(); for "
            "its value in each cell, fit.evaluate(by=)."
        )
    return lines


def summary_notes(layout: Layout) -> list[str]:
    """The lines that go with a summary. `log_noise` needs none where `noise` has one."""
    meanings, predictors = population_meanings(layout), layout.spec.predictors
    names = (p.name if p.name in meanings else p.intercept_name for p in predictors.values())
    return sentences(meanings, names)


def level_notes(layout: Layout) -> list[str]:
    """For studies, in whose tables a predictor may or may not be the same within a level."""
    spec = layout.spec
    varied = (p for p in spec.predictors.values() if not p.is_outcome and spec.varying(p.name))
    names = [
        p.name
        for p in varied
        if p.body or any(term for peer in p.peers for term in spec.all_terms(peer))
    ]
    note = (
        f"Each level has its {listing(names)} as in fit.coefficients(): predictors that vary "
        "within the level are at 0 or their reference, and coefficients are on the link scale."
    )
    return [note] if names else []
