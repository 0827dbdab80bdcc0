"""Outcomes of several columns, against SciPy and against sums over what can happen."""

import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees, assert_engines_agree
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

import stangen
from stangen import StangenError
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

COUNTS, SHARES = ["k1", "k2", "k3"], ["p1", "p2", "p3"]
PRIORS = "; a, b ~ beta(2, 2)"
TREE = "cbind(k1, k2, k3) ~ multinomial(a*b, a*(1 - b), 1 - a)" + PRIORS
AB, CHANCES = {"a": 0.7, "b": 0.4}, np.array([0.28, 0.42, 0.3])
SLOPES = {"b_muk2_Intercept": 0.3, "b_muk2_x": -0.5, "b_muk3_Intercept": -0.2, "b_muk3_x": 0.8}
# In the second tree, the third answer cannot be reached.
TWO_TREES = (
    "cbind(k1, k2, k3) ~ multinomial(ifelse(full, a*b, b), ifelse(full, a, 1)*(1 - b),"
    "ifelse(full, 1 - a, 0))" + PRIORS
)


def recorded(size=24):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=size), "full": np.arange(size) % 2})
    table[COUNTS] = rng.multinomial(rng.integers(3, 9, size), CHANCES)
    table["k3"] *= table.full
    table[SHARES] = rng.dirichlet([2, 3, 4], size)
    table["later"] = rng.normal(size=size)
    return table.assign(n=table[COUNTS].sum(axis=1), m=table.k1 + table.k2, g=np.arange(size) // 6)


TABLE = recorded()


def exact(text, values, table=TABLE, draws=2):
    return made_up(text, table, values, draws=draws, spread=0)


def logits(x):
    return np.column_stack([0 * x, 0.3 - 0.5 * x, -0.2 + 0.8 * x])


def multinomial(chances):
    return stats.multinomial.logpmf(TABLE[COUNTS].values, TABLE.n.values, chances)


def dirichlet(shapes):
    rows = zip(TABLE[SHARES].to_numpy(), np.broadcast_to(shapes, (len(TABLE), 3)), strict=True)
    return [stats.dirichlet.logpdf(*row) for row in rows]


BY_TREE = np.where(TABLE[["full"]], CHANCES, [0.4, 0.6, 0])
LINE, SUCCESS = {"b_Intercept": 0.2, "b_x": 0.5}, expit(0.2 + 0.5 * TABLE.x)
LIKELIHOODS = {
    "tree": (TREE, AB, multinomial(CHANCES)),
    "labels": (
        "cbind(k1, k2, k3) | trials(n) ~ multinomial(k3=1 - a, k1=a*b, k2=a*(1 - b))" + PRIORS,
        AB,
        multinomial(CHANCES),
    ),
    "zeros": (TWO_TREES, AB, multinomial(BY_TREE)),
    "a vector for each tree": (
        "cbind(k1, k2, k3) ~ multinomial(ifelse(full, three, c(b, 1 - b, 0)));"
        "three = c(k3=1 - a, k1=a*b, k2=a*(1 - b))" + PRIORS,
        AB,
        multinomial(BY_TREE),
    ),
    "labelled logits": (
        "cbind(k1, k2, k3) ~ multinomial(softmax(k3=a, k2=b, k1=0))" + PRIORS,
        AB,
        multinomial(softmax([0, 0.4, 0.7])),
    ),
    "zero in a mixture": (
        "cbind(k1, k2, k3) ~ mixture(a, multinomial(b, 1 - b, 0), multinomial(softmax(0, 0, 0)))"
        + PRIORS,
        AB,
        np.log(0.7 * np.exp(multinomial([0.4, 0.6, 0])) + 0.3 * np.exp(multinomial([1 / 3] * 3))),
    ),
    "formula": (
        "cbind(k1, k2, k3) | multinomial ~ x",
        SLOPES,
        multinomial(softmax(logits(TABLE.x), axis=1)),
    ),
    "shares": (
        "cbind(p1, p2, p3) | dirichlet ~ x",
        {name.replace("k", "p"): x for name, x in SLOPES.items()} | {"phi": 6},
        dirichlet(6 * softmax(logits(TABLE.x), axis=1)),
    ),
    "shares outright": (
        "cbind(p1, p2, p3) ~ dirichlet(a*b, a*(1 - b), 1 - a, phi=5)" + PRIORS,
        AB,
        dirichlet(5 * CHANCES),
    ),
    "two columns": ("cbind(k1, k2) ~ x", LINE, stats.binom.logpmf(TABLE.k1, TABLE.m, SUCCESS)),
    "the rest": ("cbind(k1, n - k1) ~ x", LINE, stats.binom.logpmf(TABLE.k1, TABLE.n, SUCCESS)),
    "the rest first": (
        "cbind(n - k1, k1) ~ x",
        LINE,
        stats.binom.logpmf(TABLE.k1, TABLE.n, 1 - SUCCESS),
    ),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_likelihood_is_scipys_and_stans(name):
    text, values, expected = LIKELIHOODS[name]
    assert_allclose(stangen.Model(text, TABLE).log_likelihood(values), expected, atol=1e-10)
    gaps = TABLE.assign(k2=TABLE.k2.mask(TABLE.index == 3), p3=TABLE.p3.mask(TABLE.index == 3))
    for optimize in (True, False):
        model = stangen.Model(text, gaps, optimize=optimize, parameterization="noncentered")
        assert_agrees(model, points=2)


@pytest.mark.parametrize("name", ["tree", "labels", "formula", "shares", "two columns"])
def test_a_program_without_data_takes_the_columns(name):
    text = LIKELIHOODS[name][0] + ("; b_* ~ normal(0, 1)" if "~ x" in LIKELIHOODS[name][0] else "")
    block = stangen.compile(text).partition("\ndata {")[2].partition("}")[0]
    assert " p2;" in block if name == "shares" else "array[N] int<lower=0> k" in block


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cmdstan_agrees_with_stanli():
    """A build takes half a minute, so one program holds both families, with zeros and a mixture."""
    text = LIKELIHOODS["zero in a mixture"][0] + "; cbind(p1, p2, p3) | dirichlet ~ x"
    compiled = stangen.Model(text, TABLE).compiled
    assert_engines_agree(compiled)


def test_repeated_rows_merge_and_threads_share_them():
    model = stangen.Model(TREE, pd.concat([TABLE] * 3, ignore_index=True))
    assert assert_agrees(model, points=2).program.plan.collapse
    assert_agrees(stangen.Model(TWO_TREES, TABLE), Options(threads=2), points=2)


def test_a_count_where_a_constant_leaves_no_chance_is_impossible_in_stan():
    text = TREE.replace("a, b ~", "a ~ constant(1); b ~")
    built = Built(stangen.Model(text, TABLE, optimize=False))
    assert built.stan.log_prob_grad(np.zeros(1))[0] == -np.inf


@pytest.mark.parametrize(
    ("name", "columns"),
    [("tree", COUNTS), ("zeros", COUNTS), ("two columns", ["k1", "k2"]), ("shares", SHARES)],
)
def test_simulation_keeps_the_totals_and_rewrites_every_column(name, columns):
    text, values, _ = LIKELIHOODS[name]
    table = stangen.Model(text, TABLE).simulate(values, seed=1)
    assert_allclose(table[columns].sum(axis=1), TABLE[columns].sum(axis=1))
    assert (table[columns] != TABLE[columns]).any().all()
    assert name != "zeros" or not table.k3[table.full == 0].any()


def test_the_rest_is_of_a_total_that_is_simulated_too():
    text = "cbind(n - k1, k1) ~ x; n | poisson ~ 1"
    values = {"b_k1_Intercept": -50, "b_k1_x": 0, "b_n_Intercept": 4}
    table = stangen.Model(text, TABLE).simulate(values, seed=1)
    assert (table.k1 == table.n).all() and (table.n > TABLE.n).all()


def test_a_design_gives_its_totals_through_trials():
    design = stangen.design(x=[0, 1], n=[5, 50])
    table = stangen.Model("cbind(hits, misses) | trials(n) ~ x", design).simulate(LINE, seed=1)
    assert (table.hits + table.misses == design.n).all()
    with pytest.raises(StangenError, match=r"totals of cbind\(hits, misses\) are not known"):
        stangen.Model("cbind(hits, misses) ~ x", design).simulate(LINE)


def test_a_partly_missing_row_is_dropped_and_counted():
    with pytest.warns(stangen.StangenWarning, match="Dropped 1 of 24 rows.*'k2' on 1"):
        model = stangen.Model(TREE, TABLE.assign(k2=TABLE.k2.mask(TABLE.index == 3)))
    assert_allclose(model.log_likelihood(AB), multinomial(CHANCES) * (TABLE.index != 3))


def test_predictions_and_means_are_by_column():
    fit = exact(TREE, AB)
    assert_allclose(fit.predict().to_dataarray()[:, 0, 0].T, np.outer(TABLE.n, CHANCES))
    assert_allclose(fit.predict(outcome="k2")[0, 0], 0.42 * TABLE.n)
    assert {"k1_mean", "k3_mean"} <= {*fit.predict(summary=True)}
    assert [*fit.predict(kind="linear").k1_k2_k3_level.values] == COUNTS
    shares = fit.means("cbind(k1, k2, k3)/(k1 + k2 + k3)")["mean"]
    assert shares.to_dict() == pytest.approx(dict(zip(COUNTS, CHANCES, strict=True)))
    assert_allclose(fit.means("k1_k2_k3", over="cells")["mean"], round(TABLE.n.mean()) * CHANCES)
    assert fit.means("k3 == 0")["mean"].item() == pytest.approx((0.7**TABLE.n).mean())
    with pytest.raises(StangenError, match="totals"):
        fit.predict(TABLE[["x"]])


def test_a_mean_of_two_columns_holds_their_covariance():
    found = exact(TREE, AB, draws=40).means("k1*k2", summary=False)
    expected = (TABLE.n * (TABLE.n - 1)).mean() * 0.28 * 0.42
    assert abs(found.mean() - expected) < 4.5 * found.std() / np.sqrt(found.size)


def test_failures_are_what_the_successes_leave():
    fit = exact("cbind(k1, k2) ~ x", LINE)
    assert_allclose(fit.predict(outcome="k2")[0, 0], TABLE.m * (1 - SUCCESS))
    drawn = fit.predict(kind="response")
    assert (drawn.k1 + drawn.k2 == TABLE.m.to_numpy()).all()
    is_tried = TABLE.m > 0
    assert_allclose(fit.means("k2/(k1 + k2)")["mean"], (1 - SUCCESS)[is_tried].mean())
    assert_allclose(fit.means("k2 == 0")["mean"], (SUCCESS**TABLE.m)[is_tried].mean())
    assert {*fit.check(draws=2).replicated} == {"k1", "k2"}


def test_a_later_outcome_follows_the_simulated_columns():
    values = AB | {"b_later_Intercept": 0, "b_later_k2": 1.0, "sigma_later": 1e-9}
    fit = exact(TREE + "; later | gaussian ~ k2", values)
    drawn = fit.predict(kind="response")
    assert_allclose(drawn.later, drawn.k2, atol=1e-6)
    assert_allclose(fit.means("later", free=True)["mean"], 0.42 * TABLE.n.mean())
    held = fit.predict(at={"k2": 100})
    assert_allclose(held.later, 100)
    assert_allclose(held.k1[0, 0], 0.28 * TABLE.n)


def test_a_state_learns_from_the_simulated_columns():
    text = """cbind(k1, k2, k3) | trials(n) ~ multinomial(softmax(beta*last, 0, -beta*last))
    sequence trial | subject; state last = 0 -> sign(k3 - k1); beta ~ normal(0, 1)"""
    design = stangen.design(subject=3, trial=6, n=[5])
    table = stangen.Model(text, design).simulate({"beta": 50}, seed=1)
    last = np.sign(table.k3 - table.k1).groupby(table.subject).shift()
    assert (last == 1).any() and (table.k1[last == 1] == 5).all()
    assert (last == -1).any() and (table.k3[last == -1] == 5).all()


def test_counts_for_each_subject_are_scored_and_drawn_once():
    copies = TABLE.loc[TABLE.index.repeat(3)].reset_index(names="subject")
    with pytest.raises(StangenError, match="repeated on all of its rows"):
        stangen.Model("cbind(k1, k2, k3) | multinomial ~ (1 | subject)", copies)
    model = stangen.Model(TREE.replace(") ~", ") | per(subject) ~"), copies)
    assert model.log_likelihood(AB).sum() == pytest.approx(multinomial(CHANCES).sum())
    table = model.simulate(AB, seed=1)
    assert (table.groupby("subject")[COUNTS].nunique() == 1).all().all()
    assert (table[COUNTS].sum(axis=1) == copies.n).all() and (table.k1 != copies.k1).any()


def test_hidden_states_may_emit_counts():
    text = """cbind(k1, k2, k3) ~ mixture(markov(a, 0.8, start=0.5), multinomial(b, 1 - b, 0),
    multinomial(0.2, 0.3, 0.5)); sequence trial | g"""
    table = TABLE.assign(trial=TABLE.index)
    emitted = np.exp([multinomial([0.4, 0.6, 0]), multinomial([0.2, 0.3, 0.5])]).T
    expected, shares = [], []
    for row, chances in enumerate(emitted):
        if row % 6 == 0:
            belief = np.array([0.5, 0.5])
        shares.append(belief @ [0, 0.5])
        expected.append(np.log(belief @ chances))
        belief = belief * chances / (belief @ chances) @ [[0.7, 0.3], [0.2, 0.8]]
    fit = exact(text + PRIORS, AB, table)
    assert_allclose(fit.log_likelihood()[0, 0], expected)
    assert_allclose(fit.predict(outcome="k3")[0, 0], table.n * shares)
    assert_agrees(fit.model, points=2)
    assert (fit.model.simulate(AB, seed=1)[COUNTS].sum(axis=1) == table.n).all()


def test_r2_is_of_each_columns_share():
    found = exact("cbind(k1, k2, k3) | multinomial ~ x", SLOPES).r2()["mean"]
    chances = softmax(logits(TABLE.x), axis=1)
    between = chances.var(axis=0, ddof=1)
    within = (chances * (1 - chances) / TABLE[["n"]].to_numpy()).mean(axis=0)
    assert_allclose(found, between / (between + within))
    assert found.index[1] == "k2/(k1 + k2 + k3)"


def test_a_mixture_by_group_predicts_by_the_membership_that_all_columns_give():
    text = "cbind(k1, k2, k3) ~ mixture(a, multinomial(b, 0.3, 0.7 - b), "
    text += "multinomial(0.4, 0.5, 0.1), by=g)"
    fit = exact(text + "; a, b ~ uniform(0, 0.7)", {"a": 0.5, "b": 0.4})
    one, other = (
        np.exp(pd.Series(multinomial(p)).groupby(TABLE.g).transform("sum"))
        for p in ([0.4, 0.3, 0.3], [0.4, 0.5, 0.1])
    )
    share = one / (one + other)
    assert_allclose(fit.predict(outcome="k2")[0, 0], TABLE.n * (0.3 * share + 0.5 * (1 - share)))


def test_checks_figures_and_arviz_groups_name_the_columns():
    matplotlib.use("agg")
    fit = exact("cbind(k1, k2, k3) | multinomial ~ x", SLOPES)
    observed = fit.check(draws=4).table["observed"].xs("proportion", level="statistic")
    assert observed.to_dict() == pytest.approx((TABLE[COUNTS].sum() / TABLE.n.sum()).to_dict())
    groups = fit.extend_idata()
    assert [*groups.observed_data] == [*groups.posterior_predictive] == COUNTS
    assert_allclose(groups.log_likelihood["k1_k2_k3"][0, 0], LIKELIHOODS["formula"][2])
    figure = stangen.plots.curves(fit, "x")
    lines = [line for line in figure.axes[0].lines if line.get_gid() is None]
    heights = np.transpose([line.get_ydata() for line in lines])
    assert_allclose(heights, softmax(logits(np.asarray(lines[0].get_xdata())), axis=1))


def test_draws_have_the_multinomials_probabilities():
    table = pd.DataFrame({"k1": [3, 0], "k2": [0, 2], "k3": [0, 1]})
    drawn = exact(TREE, AB, table, draws=2000).predict(kind="response")
    cells = [(i, j, 3 - i - j) for i, j in itertools.product(range(4), repeat=2) if i + j <= 3]
    seen = [int(((drawn.k1 == i) & (drawn.k2 == j)).sum()) for i, j, _ in cells]
    assert stats.chisquare(seen, 8000 * stats.multinomial.pmf(cells, 3, CHANCES)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cbind(k1, k2, k3) ~ x", "needs its family named"),
        ("cbind(k1, k2, k3) | binomial ~ x", "cannot describe these 3 columns"),
        ("cbind(k1, k2) | gaussian ~ x", "cannot describe these 2 columns"),
        ("k1 | multinomial ~ x", "describes several columns"),
        ("cbind(k1) ~ x", "lists from 2 to"),
        ("cbind(k1, k1) ~ x", "outcome twice"),
        ("cbind(k1, k2 + k3) ~ x", "Each entry of cbind"),
        ("cbind(k1, n - k1) | multinomial ~ x", "needs a column for each entry"),
        ("cbind(k1, n - k1) | trials(n) ~ x", "gives the number of trials already"),
        ("cbind(k1, k2) | trials(n) ~ x", "k1 and k2 do not add up to n on rows"),
        ("cbind(k1, x) ~ 1", "needs whole numbers.*unlike x"),
        ("cbind(k1, k2, p3) | multinomial ~ x", "unlike p3"),
        ("cbind(p1, p2) | dirichlet ~ x", "do not add up to 1"),
        ("cbind(p1, p2, p3) | dirichlet + trials(n) ~ x", "does not take trials"),
        ("cbind(k1, k2) | cens(full) ~ x", "does not take cens"),
        ("cbind(k1, k2, k3) ~ multinomial(a, 1 - a); a ~ beta(1, 1)", "lists 2 values"),
        ("cbind(k1, k2, k3) ~ multinomial(softmax(a, b))" + PRIORS, "have 2 levels"),
        ("cbind(k1, k2) ~ multinomial(a*b)" + PRIORS, "need a probability each"),
        ("cbind(k1, k2) ~ multinomial()", "needs probabilities"),
        ("cbind(k1, k2) ~ multinomial(k1=a, k4=b)" + PRIORS, "no level 'k4'"),
        ("cbind(k1, k2, k3) ~ multinomial(a*b, a, 1 - a)" + PRIORS, "do not add up to 1"),
        ("cbind(p1, p2, p3) ~ dirichlet(2, a, b)" + PRIORS, "cannot be 2"),
        (TWO_TREES.replace("full", "not full"), "gives 'k3' a probability of 0 on rows"),
        ("cbind(k1, k2) ~ mixture(a, binomial(b), multinomial(b, 1 - b))" + PRIORS, "same kind"),
        ("cbind(k1, k2, k3) | multinomial ~ k2", "depends on itself"),
        ("later ~ cbind(k1, k2)", "stands on the left"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, TABLE)
