"""Any name of the user's survives CmdStan's C++ build, and stays recognizable."""

import os
import re
import shlex
import subprocess

import numpy as np
import pytest

import stangen
from stangen.stan.program import Identifiers

MACROS = ["DOMAIN", "NAN", "EOF", "errno", "stdin", "linux", "unix", "M_PI", "L_tmpnam", "SIGINT"]


@pytest.mark.parametrize("name", [*MACROS, "I", "M_PIf32", "PRId64", "model_name"])
def test_a_name_that_cpp_has_taken_gets_a_suffix(name):
    assert Identifiers().named(name) == f"{name}_value"


@pytest.mark.parametrize("name", ["RT", "SOA", "Q101", "N_SUBJECT", "L_ID", "Days", "b_DOMAIN"])
def test_other_names_stay(name):
    assert Identifiers().named(name) == name


def test_a_number_makes_no_macro():
    names = Identifiers()
    assert [names.get(key, "M_PI") for key in "ab"] == ["M_PI_value", "M_PI_value_2"]


@pytest.mark.cmdstan
def test_no_macro_of_the_real_build_is_an_identifier(conda_compiler, tmp_path):
    home = os.environ["CMDSTAN"]

    def output(command):
        return subprocess.run(command, cwd=home, capture_output=True, text=True, check=True).stdout

    (tmp_path / "model.stan").touch()
    (tmp_path / "model.hpp").write_text("#include <stan/model/model_header.hpp>\n")
    steps = output(["make", "-n", tmp_path / "model"]).splitlines()
    compiling = shlex.split(next(step for step in steps if "-x c++" in step and "model.o" in step))
    defined = output([*compiling[: compiling.index("-c")], "-dM", "-E", tmp_path / "model.hpp"])
    # One that takes arguments is replaced only before a bracket, where no variable stands.
    macros = set(re.findall(r"^#define ([A-Za-z]\w*)(?: |$)", defined, re.MULTILINE))
    assert {"EOF", "errno"} < macros
    names = Identifiers()
    assert not macros & {names.get((name, turn), name) for name in macros for turn in range(3)}


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cmdstan_builds_a_model_of_macros():
    rng = np.random.default_rng(1)
    columns = ["DOMAIN", "errno", "M_PI", "model_name", "log_prob", "size_t", "likely", "assert"]
    data = {name: rng.normal(size=60) for name in columns} | {"SET": np.arange(60) % 6}
    data["EOF"] = 2 * data["DOMAIN"] + rng.normal(0, 0.1, 60)
    text = f"""
    EOF ~ gaussian(NAN + HUGE*DOMAIN + 0.001*NULL_, sigma=0.1)
    NULL_ = {" + ".join(columns[1:])}
    NAN, HUGE ~ 1 + (1 | SET);  NAN, HUGE ~ normal(0, 3);  sd_* ~ normal(0, 0.1)
    """
    fit = stangen.fit(text, data, engine="cmdstan", parameterization="noncentered")
    assert fit.summary().loc["HUGE", "mean"] == pytest.approx(2, abs=0.1)
