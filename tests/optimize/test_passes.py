"""Each pass does what it is for, and leaves the posterior, the likelihood and the priors alone."""

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees
from sample_tables import mixed
from scipy import stats

import stangen
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")


def block(code, name):
    return code.partition(f"\n{name} {{\n")[2].partition("\n}")[0]


def plan_of(model):
    return model.compiled.program().plan


def reported_density(built, q):
    """Stan's own log density of the reported numbers, up to a constant."""
    return built.stan.log_prob_grad(q)[0] - built.log_jacobian(q)


def test_what_needs_no_parameter_is_computed_once():
    text = """
    choice ~ bias + beta*(1 - 2*reward)*logit(memory)
    sequence trial | subject
    state memory = 0.5 -> memory + (other - memory) / (position() + 1)
    """
    model = stangen.Model(text, mixed())
    assert "logit(memory)" in block(model.stan_code, "transformed data")
    assert "for (" not in block(model.stan_code, "model")
    assert block(model.stan_code, "model").count(" * ") == 2  # the slope, and its prior's shift
    assert_agrees(model)


def test_what_varies_only_by_group_is_computed_for_each_level():
    model = stangen.Model(
        "y ~ beta*x; log(beta) ~ 1 + (1 | subject); log(beta) ~ normal(0, 1)", mixed()
    )
    assert "vector[N_subject] beta = exp(" in model.stan_code
    assert_agrees(model)


@pytest.mark.parametrize(
    ("text", "kind", "rows"),
    [
        ("choice ~ side + (1 | subject)", "binomial", 24),
        ("k | trials(n) ~ cond", "binomial", 3),
        ("y ~ cond; sigma ~ side", "gaussian", 6),
        ("y + 1000000 ~ cond", "gaussian", 3),
        ("rating | cumulative ~ side", "repeats", 8),
    ],
)
def test_rows_with_the_same_predictors_merge(text, kind, rows):
    table = mixed(trials=40)
    model = stangen.Model(text, table)
    assert (plan_of(model).collapse.kind, model.stan_data["N"]) == (kind, rows)
    merged = assert_agrees(model)
    plain = Built(stangen.Model(text, table, parameterization="noncentered"))
    assert plain.program.data["N"] == len(table)
    gaps = []
    for q in map(merged.point, range(3)):
        start = plain.program.start(merged.values(q), None)
        same = plain.stan.unconstrain({name: np.asarray(x).tolist() for name, x in start.items()})
        gaps.append(reported_density(merged, q) - reported_density(plain, same))
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        ("y ~ x + (x | subject)", ["adaptive"]),
        ("y ~ x + (1 | lab)", ["joint"]),
        ("y ~ x + (1 | subject) + (1 | item)", ["adaptive", "joint"]),
        ("y ~ x + (1 | gr(subject, centered=true)) + (1 | item)", ["centered", "joint"]),
    ],
)
def test_auto_chooses_a_form_for_each_bar_and_says_why(text, forms):
    model = stangen.Model(text, mixed())
    assert [form.kind for form in plan_of(model).forms.values()] == forms
    assert all(form.reason in str(model) for form in plan_of(model).forms.values())


@pytest.mark.parametrize(
    "text",
    [
        "y ~ I(x + 2000) + (1 | subject)",
        "y ~ x + (1 | subject) + (1 | item)",
        "y ~ bias + beta*(x + 50) + (1 + beta || lab); sd_* ~ normal(0, 1)",
    ],
)
def test_given_the_spreads_a_gaussian_posterior_becomes_standard_normal(text):
    """Neither uncentered predictors nor the intercept's ridge are left for the sampler."""
    model = stangen.Model(text, mixed(trials=20))
    built, planner = Built(model), model.compiled.planner
    start = built.program.start(planner.starts(1, 0, scatter=False)[0], None)
    q = built.stan.unconstrain({name: np.asarray(x).tolist() for name, x in start.items()})
    units = [i for i, name in enumerate(built.stan.constrained_names) if name.startswith("z_")]
    steps = np.eye(q.size)[units]
    gradients = [
        built.stan.log_prob_grad(q + step)[1] - built.stan.log_prob_grad(q)[1] for step in steps
    ]
    roots = np.linalg.eigvalsh(-np.array(gradients)[:, units])
    assert roots.min() > 0.6 and roots.max() < 1.6


def test_the_program_and_its_data_are_a_fixed_function_of_the_table():
    one, other = (stangen.Model("choice ~ x + (x | subject)", mixed()) for _ in range(2))
    assert one.stan_code == other.stan_code
    np.testing.assert_equal(one.stan_data, other.stan_data)
    assert one.stan_code == stangen.compile(
        "choice ~ x + (x | subject)", mixed(seed=1, subjects=20)
    )


def test_a_grid_of_priors_shares_one_program():
    models = [
        stangen.Model("y ~ x + (1 | subject)", mixed(), priors={"b_x": f"normal(0, {s})"})
        for s in (1, 2)
    ]
    one, other = (model.compiled.program(Options(priors_as_data=True)) for model in models)
    assert one.code == other.code
    assert (one.data["b_x_prior_scale"], other.data["b_x_prior_scale"]) == (1, 2)


def test_chains_start_apart_and_within_the_posteriors_reach():
    table = mixed().assign(y=lambda t: 5000 + 300 * t.y)
    starts = stangen.Model("y ~ x", table).compiled.planner.starts(4, seed=1)
    intercepts = np.concatenate([start["b_Intercept"] for start in starts])
    error = table.y.std() / np.sqrt(len(table))
    assert np.unique(intercepts).size == 4
    assert (np.abs(intercepts - table.y.mean()) < 8 * error).all()


def test_the_first_metric_is_close_to_the_posterior_variance():
    model = stangen.Model("y ~ x", mixed(trials=50))
    guess, draws = model.compiled.planner.variances, model.fit(chains=1).posterior.values
    assert guess["b_x"] == pytest.approx(draws["b_x"].var(), rel=0.25)
    assert guess["sigma"] == pytest.approx(np.log(draws["sigma"]).var(), rel=0.25)


@pytest.mark.parametrize("form", ["auto", "centered", "noncentered"])
def test_with_no_information_every_form_gives_back_the_written_priors(form):
    table = pd.DataFrame(
        {"y": np.arange(6.0), "x": np.arange(6.0) + 9, "g": [1, 2] * 3, "error": 1e7}
    )
    text = """
    y | se(error) ~ x + (x | g)
    b_Intercept ~ normal(3, 2); b_x ~ normal(-1, 0.5); sd_* ~ gamma(8, 8); cor_g ~ lkj(4)
    """
    draws = stangen.fit(text, table, parameterization=form, chains=2, draws=2000).posterior.values
    priors = {
        "b_Intercept": stats.norm(3, 2),
        "b_x": stats.norm(-1, 0.5),
        "sd_g__x": stats.gamma(8, scale=1 / 8),
        "cor_g__Intercept__x": stats.beta(4, 4, -1, 2),
    }
    for name, prior in priors.items():
        assert stats.kstest(draws[name], prior.cdf).statistic < 0.06, name


def test_threads_split_the_likelihood_and_keep_the_posterior():
    model = stangen.Model("rt | lognormal ~ x", mixed(trials=30))
    whole, split = (model.fit(chains=1, threads=threads) for threads in (1, 2))
    assert "reduce_sum" in split.run.stan_code and "reduce_sum" not in whole.run.stan_code
    one, other = whole.summary(), split.summary()
    assert ((one["mean"] - other["mean"]).abs() < 0.25 * one["sd"]).all()
