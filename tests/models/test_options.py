"""Values for each option, and choices among some of them, against plain loops."""

import functools

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import Built, assert_agrees, assert_engines_agree, variables
from matrix.models import fit_near
from models.loops import by_row
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp, softmax

import stangen
from stangen.engines import stan_json
from stangen.optimize.records import Options
from stangen.studies.pooling_texts import completely_pooled, unpooled

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

NAMES = ["b", "C", "a", "d d"]


def design(levels=(1, 2, 3, 4), subjects=3, trials=14):
    table, rng = stangen.design(subject=subjects, trial=trials), np.random.default_rng(0)
    size = len(table)
    offers = np.array([rng.permutation(levels) for _ in range(size)]).T
    numbers = ["x", "pay_1", "pay_2", "pay_3", "pay_4"]
    return table.assign(
        **dict(zip(["left", "middle", "right"], offers, strict=False)),
        **dict(zip(numbers, rng.normal(size=(5, size)).round(2), strict=True)),
        cue=rng.integers(1, 3, size),
    )


def with_empty_offers(table):
    return table.assign(
        left=table.left.mask(table.trial % 3 == 0), middle=table.middle.mask(table.trial % 2 == 0)
    )


def pay(row, level):
    return getattr(row, f"pay_{int(level)}")


def offers(row, columns=("left", "middle", "right")):
    return [getattr(row, name) for name in columns if not pd.isna(getattr(row, name))]


def chose(row, levels, probabilities):
    return np.nan if pd.isna(row.choice) else np.log(probabilities[levels.index(row.choice)])


FOREGONE = """
choice ~ categorical(softmax(beta*q + bonus))
payoff[choice] = c(pay_1, pay_2, pay_3)
state q[choice] = c(0.5, bonus[1], x) -> q[choice] + alpha*(payoff[choice] - q[choice])
  else q + 0.2*(payoff - mean(q))
bonus[choice] ~ 1 + x + (1 | subject)
bonus[choice], beta, logit(alpha) ~ normal(0, 1);  b_*, sd_* ~ normal(0, 0.5)
bonus[3] ~ constant(0)
sequence trial | subject
"""


def foregone(rows, own):
    def bonus(row):
        return [own(f"bonus[{k}]", row) + own(f"b_bonus[{k}]_x", row) * row.x for k in (1, 2, 3)]

    q = np.array([0.5, bonus(rows[0])[0], rows[0].x])
    for row in rows:
        yield chose(row, [1, 2, 3], softmax(own("beta", row) * q + bonus(row)))
        if not pd.isna(row.choice):
            k, payoff = int(row.choice) - 1, np.array([row.pay_1, row.pay_2, row.pay_3])
            learned = q[k] + expit(own("logit_alpha", row)) * (payoff[k] - q[k])
            q = q + 0.2 * (payoff - q.mean())
            q[k] = learned


RELATIVE = """
choice ~ categorical(lapse/sum(one) + (1 - lapse)*p, among=c(left, middle, right))
one[choice] = 1;  p = softmax(beta*relative*weight + log_sum_exp(q)*q)
relative = (q - mean(q))/(1 + max(q) - min(q))
state q[choice] = 0 -> q[choice] + 0.4*beta*(gain[choice] - q[choice])
gain[choice] = c(a=pay_1, b=pay_2, C=pay_3, "d d"=pay_4*weight["a"])
log(weight[choice]) ~ 1 + (1 | subject);  beta ~ normal(1, 0.3);  lapse ~ beta(2, 8)
log(weight), sd_* ~ normal(0, 0.3);  sequence trial | subject
"""


def relative(rows, own):
    q = dict.fromkeys(NAMES, 0.0)
    for row in rows:
        levels, beta, lapse = offers(row), own("beta", row), own("lapse", row)
        weight = {k: np.exp(own(f"log_weight[{k}]", row)) for k in NAMES}
        v, w = np.array([q[k] for k in levels]), np.array([weight[k] for k in levels])
        p = softmax(beta * (v - v.mean()) / (1 + np.ptp(v)) * w + logsumexp(v) * v)
        yield chose(row, levels, lapse / len(levels) + (1 - lapse) * p)
        gain = {"a": row.pay_1, "b": row.pay_2, "C": row.pay_3, "d d": row.pay_4 * weight["a"]}
        if not pd.isna(row.choice):
            q[row.choice] += 0.4 * beta * (gain[row.choice] - q[row.choice])


UNCHOSEN = """
choice ~ mixture(w, categorical(softmax(beta*q[cue] - regret), among=c(left, right)),
                    categorical(softmax(bonus), among=c(right, left)))
other = ifelse(choice == left, right, left);  payoff[choice] = c(pay_1, pay_2, pay_3, pay_4)
state q[cue, choice] = bonus -> new[choice];  new = c(q[cue, 2] + x, 1, 2, beta)
state regret[other] = 0 -> payoff[choice] - payoff[other]
bonus[choice] ~ normal(0, tau);  tau ~ gamma(4, 4);  beta ~ normal(0, 1);  w ~ beta(4, 2)
sequence trial | subject
"""


def unchosen(rows, own):
    bonus = {k: own(f"bonus[{k}]", None) for k in (1, 2, 3, 4)}
    q, regret = {1: dict(bonus), 2: dict(bonus)}, dict.fromkeys(bonus, 0.0)
    for row in rows:
        levels, beta, w = [row.left, row.right], own("beta", row), own("w", row)
        learner = softmax([beta * q[row.cue][k] - regret[k] for k in levels])
        yield chose(row, levels, w * learner + (1 - w) * softmax([bonus[k] for k in levels]))
        if not pd.isna(row.choice):
            other = row.right if row.choice == row.left else row.left
            q[row.cue][row.choice] = [q[row.cue][2] + row.x, 1, 2, beta][int(row.choice) - 1]
            regret[other] = pay(row, row.choice) - pay(row, other)


LISTED = """
choice ~ categorical(b=p*(1 - r), a=p*r, C=1 - p)
logit(p) ~ x;  r ~ beta(2, 2)
"""


def listed(rows, own):
    for row in rows:
        p, r = expit(own("logit_p", row) + own("b_p_x", row) * row.x), own("r", row)
        yield chose(row, ["a", "b", "C"], [p * r, p * (1 - r), 1 - p])


SHARES = """
choice ~ categorical(strength/sum(strength), among=c(left, middle, right))
log(strength[choice]) ~ normal(0, 1);  log(strength[1]) ~ constant(0)
"""


def shares(rows, own):
    for row in rows:
        levels = offers(row)
        yield chose(row, levels, softmax([own(f"log_strength[{k:.0f}]", row) for k in levels]))


BY_CUE = """
choice | gaussian ~ level[cue] + slope[cue]*x + offset(gain[cue])
  + offset(0.1*sum(memory[cue])) + shift[left]
level[cue] ~ 1 + (1 | subject);  slope[cue] ~ 1 + x;  gain[cue] = c(log(pay_1^2 + 1), pay_2)
shift[left] ~ normal(0, 1);  level[cue], slope[cue], b_*, sd_* ~ normal(0, 1)
state memory[cue, left] = 2*gain -> choice;  sequence trial | subject
"""


def by_cue(rows, own):
    def gain(row):
        return {1: np.log(row.pay_1**2 + 1), 2: row.pay_2}

    memory = {cue: dict.fromkeys([1, 2, 3, 4], 2 * g) for cue, g in gain(rows[0]).items()}
    for row in rows:
        slope = own(f"slope[{row.cue}]", row) + own(f"b_slope[{row.cue}]_x", row) * row.x
        mean = own(f"level[{row.cue}]", row) + slope * row.x + gain(row)[row.cue]
        mean += 0.1 * sum(memory[row.cue].values()) + own(f"shift[{row.left}]", row)
        yield stats.norm.logpdf(row.choice, mean, own("sigma", row))
        if not pd.isna(row.choice):
            memory[row.cue][row.left] = row.choice


MODELS = {
    "foregone": (FOREGONE, design(), foregone, {}),
    "relative": (RELATIVE, with_empty_offers(design(NAMES)), relative, {}),
    "unchosen": (UNCHOSEN, design(), unchosen, {"fixed": "x"}),
    "listed": (LISTED, design(), listed, {}),
    "shares": (SHARES, with_empty_offers(design(trials=40)), shares, {}),
    "by_cue": (BY_CUE, design(), by_cue, {"values": {"sigma": 1}}),
}
each_model = pytest.mark.parametrize("name", MODELS)


@functools.cache
def ragged(name):
    """Simulated, with missed trials and in no order."""
    text, table, _, options = MODELS[name]
    table = stangen.Model(text, table).simulate(seed=1, **options)
    shuffled = table.sample(frac=0.9, random_state=1).reset_index(drop=True)
    return shuffled.assign(choice=shuffled.choice.mask(shuffled.index % 7 == 0))


@each_model
def test_the_likelihood_is_the_loops(name):
    (text, _, loop, _), table = MODELS[name], ragged(name)
    found = stangen.Model(text, table).log_likelihood(table.attrs["truth"])
    assert np.count_nonzero(found) > len(table) / 2
    np.testing.assert_allclose(found, by_row(loop, table, table.attrs["truth"]), atol=1e-9)


@each_model
@pytest.mark.parametrize("optimize", [pytest.param(True, marks=pytest.mark.thorough), False])
def test_stan_has_the_same_density(name, optimize):
    assert_agrees(stangen.Model(MODELS[name][0], ragged(name), optimize=optimize), points=2)


@pytest.mark.cmdstan
@pytest.mark.validate
@pytest.mark.parametrize(("name", "options"), [("relative", Options(2)), ("foregone", Options())])
def test_cmdstan_agrees_with_stanli(name, options):
    compiled = stangen.Model(MODELS[name][0], ragged(name)).compiled
    assert_engines_agree(compiled, options)


# Choices among offers

LEARNER = """
choice ~ categorical(softmax(beta*q), among=c(left, middle, right))
state q[choice] = 0 -> q[choice] + 0.3*(payoff[choice] - q[choice])
payoff[choice] = c(pay_1, pay_2, pay_3, pay_4);  beta ~ normal(2, 1);  sequence trial | subject
"""


def simulated(text=LEARNER, table=None, **options):
    table = with_empty_offers(design(subjects=6, trials=30)) if table is None else table
    return stangen.Model(text, table).simulate(seed=1, **options)


def is_on_offer(table, levels):
    return np.array([[level in offers(row) for level in levels] for row in table.itertuples()])


def test_predictions_keep_to_the_offers():
    table = ragged("relative")
    fit = fit_near(RELATIVE, table, table.attrs["truth"], draws=2)
    means, linear = fit.predict(), fit.predict(kind="linear")
    expected = is_on_offer(table, means.choice_level.values)
    assert ((means > 0) == expected).all() and (linear.notnull() == expected).all()
    np.testing.assert_allclose(means.sum("choice_level"), 1)
    for drawn in fit.predict(kind="response").values.reshape(-1, len(table)):
        assert all(y in offers(row) for y, row in zip(drawn, table.itertuples(), strict=True))


def test_new_rows_may_offer_fewer_than_any_fitted_row():
    table = simulated(table=design())
    fit = fit_near(LEARNER, table, {"beta": 2.0}, draws=1)
    rows = table.assign(choice=table.right, left=None, middle=table.right)
    assert (fit.predict(rows).max("choice_level") == 1).all()


def test_a_level_that_is_never_chosen_is_a_level():
    table = design().assign(choice=lambda t: t.left.where(t.left != 4, t.right))
    text = "choice ~ categorical(softmax(b), among=c(left, right)); b[choice] ~ normal(0, 1)"
    found = stangen.Model(text, table).log_likelihood({"b": [0, 0, 0, 1]})
    has_it = (table.left == 4) | (table.right == 4)
    np.testing.assert_allclose(found, np.log(np.where(has_it, expit(-1), 0.5)))


def test_an_option_that_is_not_on_offer_needs_no_value():
    table = simulated()
    is_there = is_on_offer(table, [1, 2, 3, 4]).T
    empty = table.assign(
        **{f"pay_{k}": table[f"pay_{k}"].where(x) for k, x in enumerate(is_there, 1)}
    )
    text = LEARNER.replace("beta*q", "beta*q + payoff")
    whole, partial = (stangen.Model(text, t).log_likelihood({"beta": 2}) for t in (table, empty))
    np.testing.assert_array_equal(whole, partial)
    assert simulated(text, empty).choice.notna().all()


def test_the_program_does_not_grow_with_the_levels():
    text = """choice ~ categorical(softmax(beta*q), among=c(left, right)); beta ~ normal(0, 1)
    state q[choice] = 0 -> beta*x; sequence trial | subject"""
    sizes = []
    for count in (4, 60):
        model = stangen.Model(text, design(range(count)).assign(choice=lambda t: t.left))
        sizes.append(sum(map(np.size, model.stan_data.values())))
        assert "K_choice;" not in model.stan_code and "K_choice]" not in model.stan_code
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("optimize", [True, False])
def test_stan_draws_a_level_that_is_on_offer(optimize):
    table = simulated()
    built = Built(stangen.Model(LEARNER, table, optimize=optimize), Options(generate=("y_rep",)))
    drawn = variables(built.stan, built.point(0))["y_rep"].ravel().astype(int)
    assert is_on_offer(table, [1, 2, 3, 4])[np.arange(len(table)), drawn - 1].all()
    assert (drawn != table.choice).any()


@pytest.mark.parametrize("payoff", ["payoff[choice]", "x"])
def test_a_program_without_data_has_the_same_density(payoff):
    text = LEARNER.replace("payoff[choice] -", f"{payoff} -")
    text = (
        text
        if payoff != "x"
        else text.replace("payoff[choice] = c(pay_1, pay_2, pay_3, pay_4);", "")
    )
    table, code = simulated(table=design()), stangen.compile(text)
    data = {"N": len(table), "N_subject": 3, "K_choice": 4} | {
        n: table[n].to_numpy() for n in table
    }
    stan = stanli.Model(stan_code=code, data=stan_json(data))
    model, betas = stangen.Model(text, table), np.array([0.5, 2.5])
    expected = [model.log_likelihood({"beta": b}).sum() + stats.norm.logpdf(b, 2) for b in betas]
    found = [stan.log_prob_grad(np.array([b]))[0] for b in betas]
    np.testing.assert_allclose(np.diff(found), np.diff(expected))


def test_the_pilot_finds_the_curvature_beside_empty_offers():
    table = simulated()
    variances = stangen.Model(LEARNER, table).compiled.planner.variances
    model, h = stangen.Model(LEARNER, table), 1e-3
    mode = minimize_scalar(
        lambda b: -model.log_likelihood({"beta": b}).sum() - stats.norm.logpdf(b, 2)
    ).x
    low, mid, high = (model.log_likelihood({"beta": mode + s}).sum() for s in (-h, 0, h))
    assert variances["beta"] == pytest.approx(1 / (1 + (2 * mid - low - high) / h**2), rel=0.1)


# Closed loops

REGRET = """
choice ~ categorical(softmax(beta*(last - passed)), among=c(left, right));  beta ~ normal(2, 1)
state last[choice] = 0 -> 1 else 0;  state passed[other] = 0 -> 1 else 0;  sequence trial | subject
"""


def test_the_option_that_was_passed_over_follows_the_simulated_choice():
    text = REGRET + "other = ifelse(choice == left, right, left)"
    table = simulated(text, design(NAMES, 10, 30).assign(other="a"))
    assert (table.other == table.left.where(table.choice != table.left, table.right)).all()
    with pytest.raises(stangen.StangenError, match="'other' follows from 'choice'"):
        simulated(REGRET, table)


def test_payoffs_of_the_chosen_option_alone_fit_but_do_not_simulate():
    table = simulated()
    seen = table.assign(
        **{f"pay_{k}": table[f"pay_{k}"].where(table.choice == k) for k in range(1, 5)}
    )
    whole, partial = (stangen.Model(LEARNER, t).log_likelihood({"beta": 2}) for t in (table, seen))
    np.testing.assert_array_equal(whole, partial)
    with pytest.raises(stangen.StangenError, match="only where its option was chosen"):
        simulated(LEARNER, seen)
    with pytest.raises(stangen.StangenError, match="from 'x', which was recorded"):
        simulated(LEARNER.replace("pay_3, pay_4", "x, -x"), table)


# Names and levels

BONUS = "choice ~ categorical(softmax(bonus)); bonus[choice] ~ normal(0, 1)"
CHOSEN = design(NAMES).assign(choice=lambda table: table.left)


def test_a_levels_own_prior_beats_that_of_all():
    priors = {"bonus[choice]": "normal(0, 3)", "bonus[d d]": "constant(1)"}
    model = stangen.Model(f"{BONUS}; bonus[a] ~ constant(0)", CHOSEN, priors=priors)
    found = {name: p.prior.numbers for name, p in model.compiled.parameters.items()}
    assert found == {"bonus[a]": (0,), "bonus[b]": (0, 3), "bonus[C]": (0, 3), "bonus[d d]": (1,)}


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [
        (BONUS, True),
        (BONUS.replace("(bonus)", "(-x*bonus + c(a=x, b=0, C=0, 'd d'=1))"), True),
        (f"{BONUS}; bonus[a] ~ constant(0)", False),
        (f"{BONUS}; x ~ gaussian(bonus[left])", False),
        (BONUS.replace("(bonus)", "(bonus*c(a=x, b=0, C=0, 'd d'=1))"), False),
    ],
)
def test_a_common_shift_is_noted_where_nothing_else_tells_it(text, is_noted):
    assert ("Only the differences" in str(stangen.Model(text, CHOSEN).notes)) == is_noted


def test_position_is_the_declared_order_and_labels_are_in_any():
    declared = CHOSEN.assign(choice=pd.Categorical(CHOSEN.choice, NAMES))
    listed, labelled = "c(0, beta, 2*beta, x)", "c(a=2*beta, 'd d'=x, b=0, C=beta)"
    one, other = (
        stangen.Model(f"choice ~ categorical(softmax({entries}))", table).log_likelihood(
            {"beta": 1}
        )
        for entries, table in ((listed, declared), (labelled, CHOSEN))
    )
    np.testing.assert_allclose(one, other)


def test_a_function_may_list_its_arguments_under_two_labellings():
    text = "f(u, v) = c(l=u, r=v) - 2*c(r=u, l=v); side ~ categorical(softmax(beta*f(x, z)))"
    table = pd.DataFrame({"side": ["l", "r", "l"], "x": [1.0, 0, 2], "z": [0.5, 1, -1]})
    shares = softmax([table.x - 2 * table.z, table.z - 2 * table.x], axis=0)
    found = stangen.Model(text, table).log_likelihood({"beta": 1})
    np.testing.assert_allclose(found, np.log(shares[[0, 1, 0], [0, 1, 2]]))


def test_states_with_their_indices_in_two_orders_do_not_meet():
    text = """state q[cue, arm] = 0 -> x else q + beta*u; state u[arm, cue] = 0 -> x
    y ~ gaussian(q[cue, arm]); sequence trial"""
    table = stangen.design(trial=4).assign(cue=[1, 2, 1, 2], arm=[1, 1, 2, 2], x=1, y=[1, 3, 2, 5])
    with pytest.raises(stangen.StangenError, match="in one order"):
        stangen.Model(text, table)
    stangen.Model(text.replace("u[arm, cue]", "u[cue, arm]"), table)


def test_vectors_of_columns_in_two_orders_line_up_by_level():
    table = CHOSEN.assign(
        choice=pd.Categorical(CHOSEN.choice, NAMES), left=pd.Categorical(CHOSEN.left, NAMES[::-1])
    )
    text = "choice ~ categorical(softmax(u + v)); u[choice], v[left] ~ normal(0, 1)"
    u, v = dict(zip(NAMES, [0, 1, 2, 3], strict=True)), dict(zip(NAMES, [5, 0, 1, 0], strict=True))
    logs = dict(zip(NAMES, np.log(softmax([5, 1, 3, 3])), strict=True))
    found = stangen.Model(text, table).log_likelihood({"u": u, "v": v})
    np.testing.assert_allclose(found, CHOSEN.choice.map(logs))
    with pytest.raises(stangen.StangenError, match="Label them"):
        stangen.Model(text.replace("u + v", "u + v*c(1, 2, 3, 4)"), table)


def test_levels_may_come_with_the_simulation():
    text = (
        "choice ~ categorical(softmax(b + c(0, 0, 9)), among=c(one, 'z')); b[choice] ~ normal(0, 1)"
    )
    table = stangen.design(trial=20).assign(one="x")
    found = simulated(text, table, levels={"choice": ["x", "y", "z"]})
    assert {*found.choice} == {"z"} and [*found.attrs["truth"]] == ["b[x]", "b[y]", "b[z]"]


def test_pooling_keeps_the_line_that_gives_the_index():
    text = "x ~ gaussian(w[cue]); w ~ 1 + (1 | subject); log(w[cue]) ~ normal(0, 1)"
    compiled = stangen.Model(text, CHOSEN).compiled
    (group,) = compiled.spec.groups
    for source in (completely_pooled(compiled, group), unpooled(compiled, group, {})):
        assert {"log_w[1]", "log_w[2]"} <= {*stangen.Model(source.text, CHOSEN).compiled.parameters}


AMONG = "choice ~ categorical(softmax(b), among=c(left, right)); b[choice] ~ normal(0, 1)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x ~ v[choice]; v[choice] = c(1, 2, 3, 4)", "Label them"),
        ("x ~ v[cue]; v[cue] = c(1, 2, 3)", "lists 3 values, and 'cue' has 2 levels"),
        ("x ~ v[choice]; v[choice] = c(a=1, b=2, c=3, 'd d'=4)", "no entry for 'C'"),
        ("x ~ v[cue]; v[cue] = c(1=1, 2=2, 2.0=3)", "given twice"),
        ("x ~ v[cue]; v[cue] = c(1, b=2)", "Label all of its entries"),
        ("x ~ v[cue]; v[cue] = c(left, right)", "is text"),
        ("x ~ v[3]; v[cue] = c(pay_1, pay_2)", "no level 3"),
        ("x ~ v[1]; v[1] = pay_1", "index is one column"),
        ("x ~ I(sum(c(pay_1, pay_2)))", "Nothing says whose levels"),
        ("x ~ I(pay_1 - mean(pay_1))", r"center\(x\)"),
        (f"{BONUS}; bonus[z] ~ constant(0)", "no level 'z'"),
        (f"{BONUS}; bonus[left] ~ x", "indexed by choice and by left"),
        (BONUS.replace("bonus", "pay_1"), "is a column, but"),
        (BONUS.replace("[choice]", "[choice, cue]"), "at most one index"),
        (BONUS.replace("(bonus)", "(bonus + v)") + "; v[cue] = 1", r"cue \(1 and 2\)"),
        ("choice ~ categorical(a=p, b=p, C=p, 'd d'=p); p ~ beta(2, 2)", "do not add up to 1"),
        (AMONG.replace("left", "middle"), r"is not among c\(middle, right\)"),
        (AMONG.replace("right", "same") + "; same = left", "offer the same level"),
        (AMONG.replace("c(left, right)", "left"), "lists the columns"),
        (AMONG.replace("right", "beta"), "cannot depend on a parameter"),
        ("choice ~ categorical(softmax(0, beta), among=c(left, right))", "this call has none"),
        (
            AMONG.replace("~ cat", "~ mixture(0.5, categorical(softmax(b)), cat").replace(
                ");", "));"
            ),
            "among the same offers",
        ),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, CHOSEN)


def test_a_parameter_for_each_of_too_many_levels_is_refused():
    table = stangen.design(item=501).assign(y=lambda table: table.item / 7)
    with pytest.raises(stangen.StangenError, match="limit is 500"):
        stangen.Model("y ~ gaussian(a[item]); a[item] ~ normal(0, 1)", table)
