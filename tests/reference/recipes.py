"""What the scripts that record brms's numbers share. They need an Rscript with brms on the path."""

import json
import subprocess
import sys
from pathlib import Path

import stanli

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))  # for the tests' own helpers

_PRELUDE = """suppressPackageStartupMessages(library(brms))
    program <- function(...) list(as.character(make_stancode(...)), unclass(make_standata(...)))"""


def brms_programs(setup, calls, table=None):
    """The code and data of each call of `program()` in R, where `d` is table.csv or this CSV."""
    script = f"""{_PRELUDE}
        d <- read.csv(file("stdin"))
        {setup}
        found <- list({", ".join(calls)})
        cat(jsonlite::toJSON(found, auto_unbox = TRUE, digits = NA, na = "string"))"""
    table = table.encode() if table else (HERE / "table.csv").read_bytes()
    return json.loads(subprocess.check_output(["Rscript", "-e", script], input=table))


def with_likelihood(code, data):
    """The model, and its log-likelihood at a point: its density less that of its priors alone."""
    whole, prior = (
        stanli.Model(stan_code=code, data=json.dumps(data | {"prior_only": flag}))
        for flag in (0, 1)
    )
    return whole, lambda point: whole.log_prob_grad(point)[0] - prior.log_prob_grad(point)[0]


def write_cases(name, cases):
    """A JSON object with a line for each case."""
    lines = [f"{json.dumps(text)}: {json.dumps(found)}" for text, found in cases.items()]
    (HERE / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
