"""Whole messages. Each file of golden/errors lists models, after `>>>`, and what they are told.

To add a case, add its model to a file and run with --refresh. The data is `TABLES["plain"]`, unless
a comment in the model names another, as in `# data: none`.
"""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sample_tables import mixed

import stangen
from stangen.frontend.priors.parameters import require_priors

FILES = sorted((Path(__file__).parents[1] / "golden" / "errors").glob("*.txt"))

PLAIN = mixed(subjects=4, trials=6).drop(columns=["censored", "confidence", "other", "share"])
ROW = np.arange(1, len(PLAIN) + 1)
TABLES = {
    "none": None,
    "plain": PLAIN,
    "empty": PLAIN[:0],
    "true values": PLAIN.assign(bias=PLAIN.z, beta=PLAIN.z**2, Theta=PLAIN.x**2),
    "awkward": PLAIN.assign(**{"reaction time": PLAIN.rt}, code=(ROW % 3).astype(str)),
    "flawed": PLAIN.assign(
        x=PLAIN.x.mask(ROW == 3, np.inf),
        memory=np.where(ROW % 10 == 1, ROW // 10 % 2, 0.4),
        double=2 * PLAIN.z + 1,
        same=3.0,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW % 3, "D"),
        site="north",
        nothing=np.nan,
        odd=PLAIN.z.mask(ROW % 2 == 0),
        even=PLAIN.z.mask(ROW % 2 == 1),
        n=np.where(ROW == 5, 0, 8),
        floor=np.maximum(PLAIN.rt, 0.9),
        answer=np.where(ROW == 7, "timeout", PLAIN.rt.round(2).astype(str)),
        hand=np.where(ROW == 2, "Left", PLAIN.side),
        rank=pd.Categorical(PLAIN.cond, ordered=True),
    ),
}


def message(text):
    named = re.search(r"# data: (.*)", text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", stangen.StangenWarning)
            compiled = stangen.Model(text, TABLES[named[1] if named else "plain"]).compiled
        if compiled.bound:
            compiled.observed()
        require_priors(compiled.parameters)
    except stangen.StangenError as error:
        assert error.fix, text
        return str(error)
    pytest.fail(f"This is accepted: {text}")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_messages(path, golden):
    cases = re.findall(r"^>>> .*(?:\n\.\.\. .*)*", path.read_text("utf-8"), re.MULTILINE)
    assert cases
    told = [f"{case}\n{message(case[4:].replace(chr(10) + '... ', chr(10)))}\n" for case in cases]
    golden(f"errors/{path.name}", "\n".join(told))
