"""Mistakes in a model's text or in its table. Many leave a model that can still be fitted."""

import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
from generated.models import generated

from stangen.library.families import FAMILIES

TOKEN = r'"[^"]*"|[\w.]+|->|\|\||[=!<>]=|\n|\S'
ALIKE = [
    list(FAMILIES),
    ["log", "logit", "probit", "softplus", "exp", "sqrt", "tanh", "inv_logit", "abs", "Phi"],
    ["s", "gp", "mo", "ns", "bs", "poly", "scale", "factor", "lag", "mi", "offset", "I", "cs"],
    ["weights", "cens", "subset", "trials", "rate", "se", "dec", "per", "thres"],
    ["normal", "lognormal", "gamma", "uniform", "beta", "cauchy", "constant"],
    ["+", "-", "*", "/", ":", "^"],
    ["|", "||"],
    ["mean", "sum", "min", "max", "log_sum_exp"],
]
"""Tokens that can take each other's place, and leave a text that parses."""

NUMBERS = ["0", "1", "2", "3", "0.5", "-1", "10", "0.01"]


def damaged(seed):
    rng, case = random.Random(-seed), generated(seed)
    if rng.random() < 0.4:
        table = case.table.reset_index(drop=True)
        return replace(case, table=rng.choice(OF_TABLES)(rng, table, rng.choice(case.columns)))
    return replace(case, text=rng.choice(OF_TEXTS)(rng, case))


def _swap(rng, text, kinds):
    """One token for another of its kind."""
    places = [(m, kind) for m in re.finditer(TOKEN, text) for kind in kinds if m[0] in kind]
    if not places:
        return f"{text} + {rng.choice(rng.choice(kinds))}"
    match, kind = rng.choice(places)
    return text[: match.start()] + rng.choice(kind) + text[match.end() :]


def another_word(rng, case):
    return _swap(rng, case.text, ALIKE)


def another_number(rng, case):
    return _swap(rng, case.text, [[*NUMBERS, *re.findall(r"\b\d[\d.]*", case.text)]])


def another_column(rng, case):
    return _swap(rng, case.text, [list(case.table)])


def another_name(rng, case):
    """One of the model's own, such as a state where a column was."""
    return _swap(rng, case.text, [[*case.columns, *re.findall(r"\b[a-z]{3,}\d\b", case.text)]])


def another_line(rng, case):
    """A line is lost, or comes from another model, or both."""
    lines, others = case.text.split("\n"), generated(rng.randrange(10**6)).text.split("\n")
    at, (lost, gained) = rng.randrange(len(lines)), rng.choice([(1, 0), (0, 1), (1, 1)])
    lines[at : at + lost] = rng.sample(others, gained)
    return "\n".join(lines)


def another_addition(rng, case):
    """Whether or not the manual lets the first outcome have it."""
    added = ["mi()", "mi(error)", "weights(w)", "cens(late)", "trunc(lb=0)", "subset(flag)"]
    added += ["se(error)", "rate(size)", "ar(trial, subject)"]
    left, right = case.text.split(" ~ ", 1)
    return f"{left} {'+' if '|' in left else '|'} {rng.choice(added)} ~ {right}"


def stray_tokens(rng, case):
    tokens = re.findall(TOKEN, case.text)
    at = rng.randrange(len(tokens))
    tokens[at : at + rng.choice([0, 1, 2])] = rng.sample(tokens, rng.choice([0, 1]))
    return " ".join(tokens)


def _with_cells(table, column, rows, value):
    cells = table[column].astype(object).mask(table.index.isin(rows), value)
    return table.assign(**{column: cells.infer_objects()})


def odd_cell(rng, table, column):
    value = rng.choice([0, 1, -1, 0.5, 20, np.inf, -np.inf, "other"])
    return _with_cells(table, column, [rng.randrange(len(table))], value)


def empty_column(rng, table, column):
    return table.assign(**{column: np.nan})


def constant_column(rng, table, column):
    return table.assign(**{column: rng.choice(list(table[column]))})


def gap(rng, table, column):
    """In one subject's rows, on every first trial, or in half of all rows."""
    is_lost = rng.choice([table.subject == 2, table.trial == 1, table.index % 2 == 0])
    return _with_cells(table, column, table.index[is_lost], np.nan)


def repeated_trial(rng, table, column):
    return pd.concat([table, table.iloc[[rng.randrange(len(table))]]])


def few_rows(rng, table, column):
    """One subject, one subject with a single row, two trials each, or a lost level."""
    is_short = (table.subject != 1) | (table.trial == 1)
    has_other = table[column] != rng.choice(list(table[column]))
    return table[rng.choice([table.subject == 1, is_short, table.trial <= 2, has_other])]


OF_TEXTS = [another_word, another_number, another_column, another_name, another_line]
OF_TEXTS += [another_addition, stray_tokens]
OF_TABLES = [odd_cell, odd_cell, empty_column, constant_column, gap, gap, few_rows, few_rows]
OF_TABLES += [odd_cell, constant_column, gap, repeated_trial]
