"""The rows of over="cells": each combination of factors once, and other numbers at their means."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stangen.analysis.columns import idle_columns, level_columns, only_grouping
from stangen.analysis.rows.interventions import with_values
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.splitting import column
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.rows import distinct_rows

_MOST_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Balanced:
    rows: PredictionRows
    """Out of any sequence. Its frame has the columns of `by`."""
    weights: Array
    text: str
    """For a caption."""


def balanced_rows(
    asked: PredictionRows,
    weights: Array,
    roots: Sequence[ex.Expr],
    by: Sequence[str],
    apart: Collection[str],
) -> Balanced:
    """From the rows that have weight. The columns `apart` are set or averaged over later."""
    spec, at = asked.spec, np.flatnonzero(weights > 0)
    idle = set[str]()
    if asked.groups == "none":
        idle = only_grouping(spec, roots) | idle_columns(spec, roots)
    read = [n for n in spec.columns(roots, history=False) if n not in apart and n not in idle]
    codes = {name: asked.rows.columns[name][0, at] for name in read}
    for name in {*codes} & {name for offers in _offer_columns(spec) for name in offers}:
        # An empty offer is a level too.
        codes[name] = np.nan_to_num(codes[name], nan=np.inf)
    for name in by:
        places = pd.factorize(column(asked.frame, name).iloc[at])[0]
        codes[name] = np.where(places < 0, np.nan, places)
    labels = level_columns(spec, roots)
    factors = [n for n in codes if n in by or n in labels or _is_factor(asked, n, codes[n])]
    blocks = _nested_together(spec, {name: codes[name] for name in factors})
    firsts = [distinct_rows([codes[name] for name in block], at.size)[1] for block in blocks]
    size = math.prod(first.size for first in firsts)
    if not 0 < size <= _MOST_CELLS:
        raise StangenError(
            f"{listing(factors)} make {size:,} cells, and there can be 1 to {_MOST_CELLS:,}.",
            fix='Leave out the groups with groups="none", hold some with at=, or use over="rows".',
        )
    shares = np.ones(size)
    source: dict[str, Array] = {}
    crossed = np.indices([first.size for first in firsts]).reshape(len(firsts), size)
    groups = only_grouping(spec, roots) - {*by}
    for block, first, places in zip(blocks, firsts, crossed, strict=True):
        source |= dict.fromkeys(block, at[first[places]])
        # The levels of a group share the weight of the cell that they are nested in.
        outer = [codes[name][first] for name in block if name not in groups]
        cell = distinct_rows(outer, first.size)[0]
        shares /= np.bincount(cell)[cell][places]
    means = {n: _mean(spec, n, codes[n], weights[at]) for n in read if n not in factors}
    values = {name: asked.rows.columns[name][0][source[name]] for name in read if name in factors}
    copies = replace(asked, rows=replace(asked.rows, order=None)).take(np.full(size, at[0]))
    totals = {
        part: np.full((1, size), np.round(_mean(spec, "", recorded[0, at], weights[at])))
        for part, recorded in asked.rows.totals.items()
    }
    copies = replace(copies, rows=replace(copies.rows, totals=totals))
    frame = pd.DataFrame({n: asked.frame[n].iloc[source[n]].array for n in by}, range(size))
    rows = replace(with_values(copies, values | means, []), frame=frame, empty=asked.empty)
    varied = [name for name in factors if name not in by]
    text = (
        f"averaged evenly over the levels of {listing(varied)}"
        if varied
        else "with no factor to average over"
    )
    means |= {written(part): x[0, 0] for part, x in totals.items() if part in spec.walk(roots)}
    if means:
        text += f", at the mean of {listing(f'{name} ({x:.4g})' for name, x in means.items())}"
    return Balanced(rows, shares, text)


def _is_factor(asked: PredictionRows, name: str, values: Array) -> bool:
    bound = asked.fitted
    recorded = bound.table.columns.get(name)
    if recorded is None or np.isnan(values).all():
        return False
    is_two_valued = np.unique(recorded.values[~np.isnan(recorded.values)]).size == 2
    is_group = any(name in group.columns for group in asked.spec.groupings)
    is_label = recorded.kind != "number" or recorded.declared or is_group
    return bool(is_label or is_two_valued or np.isinf(values).any())


def _mean(spec: Spec, name: str, values: Array, weights: Array) -> float:
    known = ~np.isnan(values)
    if not known.any():
        return math.nan
    mean = float(np.average(values[known], weights=weights[known]))
    trials = [o.additions["trials"] for o in spec.outcomes if "trials" in o.additions]
    return float(round(mean)) if name in spec.columns(trials) else mean


def _nested_together(spec: Spec, codes: dict[str, Array]) -> list[list[str]]:
    """Sets of factors that cannot be crossed.

    One decides another, or they name one group, or they are the offers of one choice.
    """
    blocks = [[name] for name in codes]
    sets = [*(group.columns for group in spec.groupings), *_offer_columns(spec)]
    for one, other in itertools.combinations(codes, 2):
        is_one_set = any({one, other} <= {*columns} for columns in sets)
        if is_one_set or _are_nested(codes[one], codes[other]):
            joined = [block for block in blocks if one in block or other in block]
            blocks = [block for block in blocks if block not in joined]
            blocks.append([name for block in joined for name in block])
    return blocks


def _offer_columns(spec: Spec) -> list[list[str]]:
    return [spec.columns(o.among.offers, history=False) for o in spec.outcomes if o.among]


def _are_nested(one: Array, other: Array) -> bool:
    first = distinct_rows([one, other], one.size)[1]
    fewer, more = sorted(np.unique(codes[first]).size for codes in (one, other))
    return bool(fewer > 1 and first.size == more)
