import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stangen
from stangen.library.families import FAMILIES, families_for, family_named
from stangen.stan.library import definitions, function_names

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("written", "name"),
    [("Gamma", "gamma"), ("Beta", "beta"), ("inverse.gaussian", "inverse_gaussian")],
)
def test_r_spellings(written, name):
    assert family_named(written) is FAMILIES[name]


def test_only_an_ordinal_link_changes_the_record():
    assert family_named("cumulative").latent == "logit"
    assert family_named("cumulative", "probit").stan.stem == "cumulative_probit"
    assert family_named("bernoulli", "probit") is FAMILIES["bernoulli"]
    assert family_named("normal") is None


@pytest.mark.parametrize(
    ("values", "best"),
    [
        ([0, 1, np.nan], "bernoulli"),
        ([0, 7], "poisson"),
        ([0.2, 0.9], "beta"),
        ([0, 0.4, 1], "ordered_beta"),
        ([0.2, 3], "lognormal"),
        ([0, 2.5], "hurdle_lognormal"),
        ([-1, 2], "gaussian"),
    ],
)
def test_suggested_families_hold_the_values(values, best):
    names, y = families_for(np.array(values)), np.array(values)
    assert names[0] == best
    assert all(FAMILIES[name].support.holds(y[~np.isnan(y)]).all() for name in names)


def test_no_family_holds_infinity():
    assert not any(family.support.holds(np.array([np.inf])).any() for family in FAMILIES.values())
    assert families_for(np.array([1, np.inf])) == []


def test_writing_stan_does_not_load_scipy():
    script = (
        "import sys, stangen.library.distributions.wrappers;"
        "from stangen.stan.library import definitions;"
        "assert definitions('gamma_score('); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def defined_name(source):
    return re.search(r"^[a-z][\w\[\], ]* (\w+)\(", source, re.MULTILINE)[1]


def test_definitions_come_once_each_and_callees_first():
    code = "// beta_score(y)\n/* gamma_score(y) */ gaussian_logcdf (y) + gaussian_logccdf(y) + f(y)"
    names = [defined_name(source) for source in definitions(code)]
    assert names[-3:] == ["log_Phi", "gaussian_logcdf", "gaussian_logccdf"]
    assert len(names) == len(set(names))
    assert definitions("real log_Phi; normal(0, 1)") == []


def test_every_function_is_named_as_listed_explained_and_narrow():
    sources = definitions(" ".join(f"{name}()" for name in function_names()))
    assert {defined_name(source) for source in sources} == function_names()
    for source in sources:
        assert source.startswith("// ")
        assert max(map(len, source.splitlines())) <= 100, source


def test_a_program_takes_a_familys_functions_from_the_models_own_record(monkeypatch):
    monkeypatch.setattr("stangen.stan.library._known_writers", dict)
    code = stangen.Model("y | geometric ~ 1", {"y": [0, 3, 1, 7]}).stan_code
    assert "vector geometric_log_density(" in code


def described(family):
    parameters = [f"`{each.name}` ({family.latent or each.links[0]})" for each in family.parameters]
    parameters[1:] = [f"`{each.name}` ({each.links[0]})" for each in family.parameters[1:]]
    return [f"`{family.name}`", family.support.words, ", ".join(parameters)]


def test_the_docs_table_matches_the_records():
    page = (DOCS / "families.md").read_text(encoding="utf-8")
    table = page[page.index("| Family | Outcome values") :].split("\n\n")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines()[2:]]
    assert rows == [described(family) for family in FAMILIES.values()]


def test_the_docs_example_is_the_real_record():
    page = (DOCS / "adding-a-family.md").read_text(encoding="utf-8")
    source = Path(sys.modules["stangen.library.families.positive"].__file__).read_text(
        encoding="utf-8"
    )
    assert re.search(r"```py\n(.*?)```", page, re.DOTALL)[1] in source
