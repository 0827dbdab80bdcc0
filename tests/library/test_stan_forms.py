"""The families' Stan functions against their NumPy distributions."""

import numpy as np
import pytest
import stanli
from agreement import variables
from library.cases import CASES, HARD_CASES, TO_WORKING
from numpy.testing import assert_allclose
from scipy import special, stats

from stangen.engines import for_stanli
from stangen.ir.family import Family, Formulas, StanForms
from stangen.ir.symbols import fn, named, symbols
from stangen.ir.symbols import y as outcome
from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import FAMILIES
from stangen.library.families.parts import POSITIVES, positive
from stangen.library.families.zeros import hurdle, zero_inflated
from stangen.stan.library import definitions

EVERY = (*CASES, *HARD_CASES)


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def program(blocks):
    return "functions {\n" + "\n".join(definitions(blocks)) + "\n}\n" + blocks


def forms(family):
    """Those of one value."""
    return tuple(form for form in family.forms if form != "logbetween")


def arguments_from_theta(case, rows="N", form="log_density"):
    """The family's arguments in Stan, read from the flat vector `theta`."""
    texts, at = [], 1
    for name, value in case.working().items():
        entries = [f"rep_vector(theta[{at + i}], {rows})" for i in range(value.size)]
        if name in case.family.needs:
            texts += [f"rep_array(addition, {rows})"] if name in case.family.needs_in(form) else []
            continue
        if name == "cutpoints":
            texts.append(f"theta[{at}:{at + value.size - 1}]")
        else:
            texts.append("{" + ", ".join(entries) + "}" if value.ndim else entries[0])
        at += value.size
    return ", ".join(texts)


def theta_of(case):
    working = case.working()
    return np.hstack([working[name] for name in working if name not in case.family.needs])


def addition_of(case):
    return case.values.get("trials", case.values.get("dec", 0))


def call(case, form):
    outcome = "k" if case.family.support.is_discrete else "y"
    return f"{case.family.stan.stem}_{form}({outcome}, {arguments_from_theta(case, form=form)})"


class Probe:
    """One family's Stan functions, compiled once, with gradients."""

    def __init__(self, case):
        self.forms = forms(case.family)
        branches = "\n".join(
            f"if (form == {i}) value = {call(case, form)};" for i, form in enumerate(self.forms)
        )
        blocks = f"""
            data {{ int N; int form; int addition; vector[N] y; array[N] int k; }}
            parameters {{ vector[{theta_of(case).size}] theta; vector[N] pick; }}
            model {{
              vector[N] value;
              {branches}
              target += dot_product(pick, value);
            }}"""
        self.mir = stanli.stan_to_mir(for_stanli(program(blocks)))

    def __call__(self, case, form, y):
        """A function of theta and the rows' weights: (the values, their weighted gradient)."""
        y = np.asarray(y, dtype=float)
        data = {"N": y.size, "y": y, "k": y.astype(int), "addition": addition_of(case)}
        model = stanli.Model(mir=self.mir, data={**data, "form": self.forms.index(form)})

        def evaluate(theta, weights=1.0):
            _, gradient = model.log_prob_grad(np.hstack([theta, np.ones(y.size) * weights]))
            return gradient[theta.size :], gradient[: theta.size]

        return evaluate


@pytest.fixture(scope="module")
def probe():
    compiled = {}

    def evaluator(case, form, y):
        stem = case.family.stan.stem
        if stem not in compiled:
            compiled[stem] = Probe(case)
        return compiled[stem](case, form, y)

    return evaluator


def expected(case, form, y):
    distribution = case.distribution()
    if form == "score":
        below, above = distribution.log_cdf(y), distribution.log_ccdf(y)
        return np.where(below < above, special.ndtri_exp(below), -special.ndtri_exp(above))
    return getattr(distribution, {"logcdf": "log_cdf", "logccdf": "log_ccdf"}.get(form, form))(y)


@over(EVERY)
def test_values_equal_the_distribution_and_gradients_equal_differences(case, probe):
    theta = theta_of(case)
    for form in forms(case.family):
        y = np.array(case.points, dtype=float)
        y = y[np.isfinite(expected(case, form, y))]
        truth, evaluate = expected(case, form, y), probe(case, form, y)
        weights = np.linspace(1, 2, y.size) / (1 + np.abs(truth))
        values, gradient = evaluate(theta, weights)
        assert_allclose(values, truth, rtol=2e-8, atol=2e-8, err_msg=form)
        steps = np.diag(2e-6 * np.maximum(np.abs(theta), 0.1))
        slopes = [
            weights @ (evaluate(theta + step)[0] - evaluate(theta - step)[0]) / (2 * step.sum())
            for step in steps
        ]
        assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-5, err_msg=form)


def edge_points(case):
    """Values on and past each finite edge of the support."""
    support, values = case.family.support, case.values
    lower = values.get("ndt", values.get("lower", support.lower))
    upper = values.get("trials", values.get("upper", support.upper))
    if support.kind == "ordinal":
        upper = len(values["cutpoints"]) + 1
    y = np.array([lower - 2, lower - 1, lower, upper, upper + 1], dtype=float)
    return y[np.isfinite(y)]


@over([case for case in CASES if case.family.has_cdf and edge_points(case).size])
def test_tails_hold_on_and_past_the_edges(case, probe):
    y = edge_points(case)
    for form in ("logcdf", "logccdf"):
        values, gradient = probe(case, form, y)(theta_of(case))
        assert_allclose(values, expected(case, form, y), atol=1e-9, err_msg=form)
        assert np.isfinite(gradient).all()


def can_be_off_support(case):
    family = case.family
    return edge_points(case).size and (family.support.kind == "real" or "trials" in family.needs)


@over([case for case in CASES if can_be_off_support(case)])
def test_density_off_the_support_is_minus_infinity_with_finite_gradients(case, probe):
    y = edge_points(case)
    y = y[y >= 0] if case.family.support.is_discrete else y
    truth = expected(case, "log_density", y)
    # A mixture gives weight 0 to a row that is impossible under this component.
    values, gradient = probe(case, "log_density", y)(theta_of(case), np.isfinite(truth))
    assert np.isinf(truth).any()
    assert_allclose(values, truth, rtol=1e-9)
    assert np.isfinite(gradient).all()


def test_a_record_outside_the_registry_serves_both_back_ends():
    (width,) = symbols("width")
    hazard = named("hazard", (outcome / width) ** 2 / 2)
    family = Family(
        "own",
        POSITIVES,
        (positive("width", "width"),),
        Formulas(fn.log(outcome / width**2) - hazard, fn.log1m_exp(-hazard), -hazard),
        StanForms("own"),
    )
    y, truth = np.array([-1, 0, 0.3, 2, 9]), stats.rayleigh(scale=1.5)
    own = distribution_of(family, width=np.array(1.5))
    assert_allclose(own.quantile(np.array([0.1, 0.9])), truth.ppf([0.1, 0.9]))
    for name, in_numpy, outside in (
        ("own_log_density", own.log_density, truth.logpdf),
        ("own_logcdf", own.log_cdf, truth.logcdf),
        ("own_logccdf", own.log_ccdf, truth.logsf),
    ):
        assert definitions(name + "(") == []
        source = "functions {" + "\n".join(definitions(name + "(", [family])) + "}"
        in_stan = stanli.Function(name, stan_code=source)(y=y, width=np.full(5, 1.5))
        assert_allclose([in_stan, in_numpy(y)], [outside(y)] * 2)


@over([case for case in CASES if case.family.support.atoms])
def test_draws_with_atoms_compile_on_stanli_and_hit_them_as_often(case, monkeypatch):
    monkeypatch.setenv("STANLI_NO_INTERPRETER", "1")
    theta, draws = theta_of(case), f"{case.family.stan.stem}_draws_rng"
    arguments = arguments_from_theta(case, "2000")
    code = program(f"""
        parameters {{ vector[{theta.size}] theta; }}
        model {{ theta ~ std_normal(); }}
        generated quantities {{ vector[2000] y = {draws}({arguments}); }}""")
    y = variables(stanli.Model(stan_code=code), theta)["y"]
    for atom in case.family.support.atoms:
        p = float(np.exp(case.log_density(np.array(atom))))
        assert stats.binomtest(int((y == atom).sum()), y.size, p).pvalue > 1e-3


@pytest.mark.parametrize(
    ("wrap", "base"),
    [
        (zero_inflated, "binomial"),
        (hurdle, "binomial"),
        (hurdle, "negbinomial"),
        (hurdle, "gamma"),
        (hurdle, "shifted_lognormal"),
    ],
)
def test_zeros_can_be_added_to_other_bases(wrap, base):
    case = next(case for case in CASES if case.name == base)
    family = wrap(case.family)
    y = np.arange(4) if family.support.is_discrete else np.array([0, 0.1, 0.5, 2])
    with np.errstate(divide="ignore"):
        p = np.exp(case.log_density(y))
    if wrap is hurdle:
        p = np.where(y == 0, 0, p / (1 - p[0]))
    p = 0.7 * p + 0.3 * (y == 0)
    values = [np.full(4, value) for value in (*case.working().values(), special.logit(0.3))]
    arguments = dict(zip(family.stan_arguments, values, strict=True))
    if "trials" in arguments:
        arguments["trials"] = arguments["trials"].astype(int)
    name = f"{family.stan.stem}_log_density"
    source = "functions {" + "\n".join(definitions(name + "(", [family])) + "}"
    in_numpy = distribution_of(family, **dict(zip(family.arguments, values, strict=True)))
    assert_allclose(np.exp(stanli.Function(name, stan_code=source)(y=y, **arguments)), p)
    assert_allclose(np.exp(in_numpy.log_density(y)), p)


def statement_variants():
    for case in CASES:
        for scale in case.family.stan.statements:
            for is_vector in np.ndindex(*[2] * len(case.family.parameters)):
                yield case, scale, is_vector


def statement_text(case, scale, is_vector):
    texts = {"trials": "rep_array(addition, N)"}
    for i, parameter in enumerate(case.family.parameters):
        texts[parameter.name] = f"rep_vector(p[{i + 1}], N)" if is_vector[i] else f"p[{i + 1}]"
    name, arguments = case.family.stan.statements[scale].format(**texts).split("(", 1)
    return (
        f"{name}_lpmf(k | {arguments}"
        if case.family.support.is_discrete
        else (f"{name}_lpdf(y | {arguments}")
    )


def test_statements_equal_the_distribution_for_any_mix_of_reals_and_vectors():
    variants = list(statement_variants())
    branches = "\n".join(
        f"if (variant == {i}) target += {statement_text(*each)};" for i, each in enumerate(variants)
    )
    mir = stanli.stan_to_mir(f"""
        data {{ int N; int variant; int addition; vector[N] y; array[N] int k; }}
        parameters {{ vector[3] p; }}
        model {{ {branches} }}""")
    for i, (case, scale, _) in enumerate(variants):
        y = np.array(case.points, dtype=float)
        data = {"N": y.size, "y": y, "k": y.astype(int), "addition": addition_of(case)}
        first, *rest = (case.values[parameter.name] for parameter in case.family.parameters)
        p = np.array([TO_WORKING[scale](first), *rest, 0, 0], dtype=float)[:3]
        total, _ = stanli.Model(mir=mir, data={**data, "variant": i}).log_prob_grad(p)
        assert_allclose(total, case.log_density(y).sum(), rtol=1e-10, err_msg=case.id)


@pytest.mark.parametrize(
    ("name", "y", "arguments", "log_p"),
    [
        ("bernoulli", [0, 1, 1], {"logit_mu": [800, 800, np.inf]}, [-800, 0, 0]),
        ("categorical", [1, 2], {"logit_mu": [[0, -np.inf], [800, 3]]}, [-800, 0]),
        (
            "cumulative",
            [2, 2],
            {"mu": [-800, 800], "disc": [1, 1], "cutpoints": [0, 1]},
            [np.log1p(-np.exp(-1)) - 800, np.log1p(-np.exp(-1)) - 799],
        ),
    ],
)
def test_extreme_predictors_keep_their_digits(name, y, arguments, log_p):
    family = FAMILIES[name]
    function = f"{family.stan.stem}_log_density"
    source = "functions {" + "\n".join(definitions(function + "(")) + "}"
    arguments = {key: np.array(value, dtype=float) for key, value in arguments.items()}
    distribution = distribution_of(
        family, **dict(zip(family.arguments, arguments.values(), strict=True))
    )
    assert_allclose(stanli.Function(function, stan_code=source)(y=y, **arguments), log_p)
    assert_allclose(distribution.log_density(np.array(y)), log_p)


@pytest.mark.cmdstan
@pytest.mark.validate
@pytest.mark.parametrize("cases", [CASES[:10], CASES[10:20], CASES[20:]], ids="abc")
def test_every_function_builds_and_agrees_on_cmdstan(cases, tmp_path, conda_compiler):
    """In three parts, since one build of them all takes minutes."""
    import cmdstanpy

    with_rng = [(i, case) for i, case in enumerate(cases) if case.family.stan.has_rng]
    branches = "\n".join(
        f"if (which == {i} && form == {j}) value = {call(case, form)};"
        for i, case in enumerate(cases)
        for j, form in enumerate(forms(case.family))
    )
    draws = "\n".join(
        f"if (which == {i}) drawn = to_vector("
        f"{case.family.stan.stem}_draws_rng({arguments_from_theta(case, '4000')}));"
        for i, case in with_rng
    )
    source = tmp_path / "families.stan"
    source.write_text(
        program(f"""
        data {{ int N; int P; int which; int form; int addition; vector[N] y; array[N] int k; }}
        parameters {{ vector[P] theta; }}
        model {{ vector[N] value; {branches} target += sum(value); }}
        generated quantities {{ vector[4000] drawn; {draws} }}""")
    )
    model = cmdstanpy.CmdStanModel(stan_file=source, cpp_options={"O": 0})
    rng = np.random.default_rng(1)
    for i, case in enumerate(cases):
        theta, distribution, support = theta_of(case), case.distribution(), case.family.support
        for j, form in enumerate(forms(case.family)):
            y = np.array(case.points, dtype=float)
            y = y[np.isfinite(expected(case, form, y))]
            data = {"N": y.size, "P": theta.size, "y": y, "k": y.astype(int)}
            data |= {"which": i, "form": j, "addition": addition_of(case)}
            total, *gradient = model.log_prob({"theta": theta}, data, sig_figs=12).iloc[0]
            assert_allclose(total, expected(case, form, y).sum(), rtol=1e-7, err_msg=case.id)
            assert np.isfinite(gradient).all(), (case.id, form)
        if case.family.stan.has_rng:
            once = {"chains": 1, "iter_sampling": 1, "fixed_param": True, "show_progress": False}
            fit = model.sample(data, inits={"theta": theta}, seed=1, adapt_engaged=False, **once)
            drawn = fit.stan_variable("drawn")[0]
            assert support.holds(drawn).all(), case.id
            assert stats.ks_2samp(drawn, distribution.draw(rng, (20000,))).pvalue > 1e-3, case.id
