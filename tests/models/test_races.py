"""Races against plain loops: their likelihood, their draws, and the questions put to them."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees, assert_engines_agree
from made_up import made_up
from models.race_loops import Ballistic, Wald, density, moment
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import StangenError
from stangen.numeric.chunking import total_log_likelihood
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

NDT = 0.2
WALDS = "race(wald(v, threshold=1.1), wald(0.8, threshold=1.1), ndt=0.2); v ~ normal(0, 2)"
RACES = {
    "walds": (WALDS, [Wald(1.5, 1.1), Wald(0.8, 1.1)]),
    "ballistic": (
        "race(lba(v, threshold=1, start=0.5), lba(1, threshold=1, start=0.5, sd=0.7),"
        "lba(-1, threshold=0.8, start=0.5), ndt=0.2); v ~ normal(0, 2)",
        [Ballistic(1.5, 1, 0.5), Ballistic(1, 1, 0.5, 0.7), Ballistic(-1, 0.8, 0.5)],
    ),
    "unlike": (
        "race(wald(-0.3, threshold=0.7), gamma(v, shape=3), lognormal(0, sigma=0.5),"
        "custom(log(0.4) - 0.4*rt, lower=0, cdf=1 - exp(-0.4*rt)), ndt=0.2); v ~ gamma(2, 1)",
        [Wald(-0.3, 0.7), stats.gamma(3, scale=0.5), stats.lognorm(0.5), stats.expon(scale=2.5)],
    ),
}
each_race = pytest.mark.parametrize(("race", "racers"), RACES.values(), ids=RACES)


def trials(count):
    times = np.geomspace(0.3, 4, 12)
    return pd.DataFrame({"rt": times, "r": np.arange(12) % count + 1})


def fit_at(text, table, **values):
    return made_up(text, table, {"v": 1.5} | values, draws=2, spread=0)


def first(draws):
    return np.asarray(draws)[0, 0, 0]


@each_race
def test_the_likelihood_is_the_winners_density_times_the_losers_tails(race, racers):
    table = trials(len(racers))
    model = stangen.Model(f"rt | dec(r) ~ {race}", table)
    expected = [np.log(density(racers, r - 1, rt - NDT)) for rt, r in table.itertuples(False)]
    assert_allclose(model.log_likelihood({"v": 1.5}), expected, atol=1e-9)
    assert_agrees(model, points=2)


@each_race
def test_probabilities_and_the_mean_are_the_integrals(race, racers):
    fit, every = fit_at(f"rt | dec(r) ~ {race}", trials(len(racers))), range(len(racers))
    shares = [moment(racers, k) for k in every]
    expected = shares if len(racers) > 2 else shares[1]
    assert_allclose(first(fit.predict(outcome="r")), expected, atol=1e-7)
    assert_allclose(fit.means("r")["mean"], expected, atol=1e-7)
    assert_allclose(fit.means("r == 1")["mean"], shares[0], atol=1e-7)
    assert_allclose(first(fit.predict()), NDT + sum(moment(racers, k, 1) for k in every), 1e-6)


@each_race
def test_draws_follow_the_density(race, racers):
    table = stangen.Model(f"rt | dec(r) ~ {race}", stangen.design(n=4000)).simulate({"v": 1.5})
    cells = [(k, ends) for k in range(len(racers)) for ends in ((0, 0.5), (0.5, np.inf))]
    counts = [((table.r == k + 1) & (table.rt - NDT).between(*ends)).sum() for k, ends in cells]
    expected = np.array([moment(racers, k, 0, *ends) for k, ends in cells])
    assert stats.chisquare(counts, 4000 * expected / expected.sum()).pvalue > 1e-3


def test_labels_name_the_racers_and_their_parameters_in_any_order():
    table = trials(2).assign(r=lambda t: t.r.map({1: "up", 2: "down"}))
    text = "rt | dec(r) ~ race(up=wald(v), down=wald(0.8), ndt=0.2); params v"
    values = {"v": 1.5, "threshold_up": 1.1, "threshold_down": 0.6}
    racers = [Wald(1.5, 1.1), Wald(0.8, 0.6)]
    expected = [np.log(density(racers, r == "down", rt - NDT)) for rt, r in table.itertuples(False)]
    for r in (table.r, pd.Categorical(table.r, ["up", "down"])):
        assert_allclose(stangen.Model(text, table.assign(r=r)).log_likelihood(values), expected)


def test_a_guess_is_among_all_the_levels_and_a_deadline_is_missed_by_all():
    (race, racers), table = RACES["ballistic"], trials(3)
    call, prior = race.split(";")
    text = f"rt | dec(r) + cens(late) + trunc(lb=0.25) + weights(w) ~ mixture(0.9, {call},"
    text += f"uniform(lower=0, upper=5)); {prior}"
    table = table.assign(late=1 * (table.rt > 2), r=table.r.mask(table.rt > 2), w=table.r / 2)
    model = stangen.Model(text, table.assign(rt=table.rt.clip(upper=2)))

    def left(t):
        return 0.9 * np.prod([racer.sf(t - NDT) for racer in racers]) + 0.1 * (1 - t / 5)

    expected = [
        w
        * np.log(
            (left(2) if late else 0.9 * density(racers, r - 1, rt - NDT) + 0.1 / 15) / left(0.25)
        )
        for rt, r, late, w in table.itertuples(False)
    ]
    assert_allclose(model.log_likelihood({"v": 1.5}), expected, atol=1e-9)
    assert_agrees(model, points=2)
    shares = [0.9 * moment(racers, k, 0, 0.05) + 0.1 * 0.95 / 3 for k in range(3)]
    assert_allclose(first(fit_at(text, model.data).predict(outcome="r")), shares / left(0.25), 1e-5)


def test_left_censoring_and_threads():
    table = trials(2)
    table = table.assign(early=-1 * (table.rt < 0.35), r=table.r.mask(table.rt < 0.35))
    model = stangen.Model(f"rt | dec(r) + cens(early) ~ {WALDS}", table)
    arrived = sum(moment(RACES["walds"][1], k, 0, 0, 0.1) for k in (0, 1))
    assert_allclose(model.log_likelihood({"v": 1.5})[0], np.log(arrived), 1e-7)
    assert_agrees(model, points=2)
    assert_agrees(stangen.Model(f"rt | dec(r) ~ {WALDS}", trials(2)), Options(threads=2), points=2)


LOSING = """rt | dec(r) ~ race(wald(v, threshold=1), wald(-0.5, threshold=1), ndt=0.2)
confidence | gaussian ~ 0 + log(rt); v ~ normal(0, 1)"""
LOSING_VALUES = {"v": -0.3, "b_confidence_log(rt)": 1, "sigma_confidence": 1}


@pytest.fixture(scope="module")
def losing():
    return stangen.Model(LOSING, stangen.design(n=3000)).simulate(LOSING_VALUES)


def test_a_race_that_nobody_wins_is_a_missed_response(losing):
    is_missed, never = losing.rt.isna(), (1 - np.exp(-0.6)) * (1 - np.exp(-1))
    assert stats.binomtest(int(is_missed.sum()), 3000, never).pvalue > 1e-3
    assert losing.r.isna().equals(is_missed)
    assert losing.confidence.isna().equals(is_missed)


def test_questions_leave_out_the_races_that_nobody_wins(losing):
    fit = made_up(LOSING, losing[:300], LOSING_VALUES, draws=20, spread=0)
    wins = [moment([Wald(-0.3, 1), Wald(-0.5, 1)], k) for k in (0, 1)]
    assert_allclose(fit.means("r")["mean"], wins[1] / sum(wins), 1e-6)
    with pytest.raises(StangenError, match="no finite mean"):
        fit.means("rt")
    summary = fit.predict(kind="response", outcome="rt", summary=True)
    assert summary.rt_missed.mean() == pytest.approx(1 - sum(wins), abs=0.02)
    for check in (fit.check(), fit.check(by="r"), fit.check("rt", statistic="median", by="r")):
        assert "never finish" in str(check)
        assert "draws are left out" not in str(check)
        assert np.isfinite(check.table.xs("median", level="statistic").to_numpy(float)).all()
        check.plot()


def test_under_a_deadline_a_race_that_nobody_wins_is_censored():
    table = trials(2).assign(late=[0] * 11 + [1], r=[1, 2] * 5 + [1, None])
    text = "rt | dec(r) + cens(late) ~ " + WALDS.replace("0.8", "-2")
    drawn = stangen.Model(text, pd.concat([table] * 100)).simulate({"v": -0.5})
    assert drawn.r.isna().equals(drawn.late == 1)
    assert (drawn.rt[drawn.late == 1] == table.rt.max()).all()
    late = Wald(-0.5, 1.1).sf(3.8) * Wald(-2, 1.1).sf(3.8)
    assert stats.binomtest(int(drawn.late.sum()), 1200, late).pvalue > 1e-3


QUESTIONS = {
    "predict": lambda fit: fit.predict(),
    "means": lambda fit: fit.means("rt"),
    "function": lambda fit: fit.means("rt^2"),
    "slope": lambda fit: fit.slopes("rt", of="x"),
    "curves": lambda fit: stangen.plots.curves(fit, "x"),
    "r2": lambda fit: fit.r2(),
}


@pytest.fixture(scope="module")
def lone():
    """So quick a drift that no sample, and no quadrature, would show its tail."""
    text = "rt ~ lba(v + x, threshold=4, start=1, ndt=0.2); v ~ normal(0, 9)"
    return fit_at(text, trials(2).assign(x=np.linspace(0, 1, 12)), v=9)


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_a_lone_lba_has_no_mean(lone, question):
    with pytest.raises(StangenError, match=r"(?s)no finite mean.*quantiles"):
        question(lone)


def test_a_lone_lba_has_quantiles_and_probabilities(lone):
    summary = lone.predict(kind="response", summary=True)
    assert [*summary.filter(like="rt_")] == ["rt_median", "rt_lower", "rt_upper", "rt_missed"]
    slower = lone.means("rt > 0.6", at={"x": 0})["mean"]
    assert_allclose(slower, Ballistic(9, 4, 1).sf(0.4), 1e-7)


def test_two_ballistic_racers_have_a_mean_and_three_a_variance():
    racer = "lba(v + x, threshold=1, start=0.5)"
    two, three = (
        fit_at(
            f"rt | dec(r) ~ race({', '.join([racer] * k)}, ndt=0.2); v ~ normal(0, 2)",
            trials(k).assign(x=np.arange(12) % 2),
        )
        for k in (2, 3)
    )
    assert_allclose(
        first(two.predict()), NDT + 2 * moment([Ballistic(1.5, 1, 0.5)] * 2, 0, 1), 1e-6
    )
    with pytest.raises(StangenError, match="no finite variance"):
        two.r2()
    means, squares = (
        np.array([3 * moment([Ballistic(v, 1, 0.5)] * 3, 0, power) for v in (1.5, 2.5)])
        for power in (1, 2)
    )
    explained = means.var() * 12 / 11
    assert_allclose(three.r2()["mean"], explained / (explained + (squares - means**2).mean()), 1e-5)


def test_checks_and_curves_show_each_of_several_decisions():
    race = RACES["ballistic"][0].replace("lba(v,", "lba(v + x,")
    design = stangen.design(x=[-1.0, 0.0, 1.0], n=40)
    table = stangen.Model(f"rt | dec(r) ~ {race}", design).simulate({"v": 1.5})
    fit = fit_at(f"rt | dec(r) ~ {race}", table)
    observed = fit.check().table["observed"].loc["rt"]
    for level in (1, 2, 3):
        assert observed[f"share of r {level}"] == pytest.approx((table.r == level).mean())
    assert len(fit.check().plot().axes) >= 3
    stangen.plots.curves(fit, "x", expression="r")
    with pytest.raises(StangenError, match="are labels"):
        fit.check("r")


@pytest.mark.parametrize("family", ["wald", "lba"])
def test_default_priors_follow_the_unit_of_time(family):
    """The same model in milliseconds is as plausible a priori, up to a constant Jacobian."""
    sizes = "threshold=b" if family == "wald" else "threshold=A + b, start=A"
    text = f"rt | dec(r) ~ race({family}(v, {sizes}), {family}({sizes})); v ~ 1; params b"
    text += "; params A" * (family == "lba")
    seconds, milliseconds = (
        stangen.Model(text, trials(2).assign(rt=trials(2).rt * unit)).compiled.parameters
        for unit in (1, 1000)
    )
    powers = {"v": -0.5, "mu2": -0.5, "b": 0.5} if family == "wald" else {"b": 1, "A": 1}
    for name, parameter in seconds.items():
        scale = parameter.prior.numbers[-1] * 1000 ** (powers | {"ndt": 1}).get(name, 0)
        assert milliseconds[name].prior.numbers[-1] == pytest.approx(scale), name
    assert seconds["b"].lower == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rt ~ race(wald(), wald())", r"needs dec\(\)"),
        ("rt | race + dec(r) ~ 1", "on the right"),
        ("rt | dec(r) ~ race(ndt=0.1)", "no racers"),
        ("rt | dec(r) ~ race(wald())", "one racer"),
        ("rt | dec(r) ~ race(wald(), wald(), wald())", "has 2 levels"),
        ("rt | dec(word) ~ race(wald(), wald())", "Label them"),
        ("rt | dec(word) ~ race(a=wald(), c=wald())", "no entry for 'b'"),
        ("rt | dec(r) ~ race(wald(), 2)", "one family"),
        ("rt | dec(r) ~ race(wald(), gaussian())", "cannot race"),
        ("rt | dec(r) ~ race(wald(), hurdle_lognormal())", "cannot race"),
        ("rt | dec(r) ~ race(wald(), wiener())", "cannot race"),
        ("rt | dec(r) ~ race(wald(), custom(-rt, lower=0))", "cannot race"),
        ("rt | dec(r) ~ race(wald(ndt=0.1), wald())", "one non-decision time"),
        ("rt | dec(r) ~ race(wald(), wald(), ndt=0.5)", "not above its non-decision time"),
        ("rt | dec(r) ~ race(wald(threshold=-1), wald())", "cannot be -1"),
        ("rt ~ lba(mu, threshold=1, start=2)", "not below its threshold"),
        ("rt | dec(r) ~ race(" + "wald(), " * 31 + "ndt=0)", "limit is 30"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, trials(2).assign(word=["a", "b"] * 6))


AMONG = """rt | dec(r) ~ mixture(0.8, race(wald(v + worth - mean(worth), threshold=1), ndt=0.2,
    among=c(left, right, extra)), uniform(lower=0, upper=5))
worth[r] = c(a=0, b=0.5, c=1, d=2); v ~ normal(0, 2)"""
WORTH = {"a": 0, "b": 0.5, "c": 1, "d": 2}


def test_only_the_levels_on_offer_race_or_are_guessed():
    offers = [("a", "d", None), ("c", "b", "a"), (None, "d", "b"), ("c", None, None)]
    table = pd.DataFrame(offers, columns=["left", "right", "extra"])
    table = table.assign(r=["d", "a", "b", "c"], rt=[0.5, 0.9, 1.4, 0.7])
    expected, shares = [], np.zeros((4, 4))
    for place, (row, offered) in enumerate(zip(table.itertuples(), offers, strict=True)):
        levels = [level for level in offered if level]
        worth = np.array([WORTH[level] for level in levels])
        racers, guess = [Wald(1.5 + x, 1) for x in worth - worth.mean()], 0.2 / len(levels)
        expected.append(
            np.log(0.8 * density(racers, levels.index(row.r), row.rt - NDT) + guess / 5)
        )
        for k, level in enumerate(levels):
            shares[place, "abcd".index(level)] = 0.8 * moment(racers, k) + guess
    model = stangen.Model(AMONG, table)
    assert_allclose(model.log_likelihood({"v": 1.5}), expected)
    assert_agrees(model, points=2)
    assert_agrees(stangen.Model(AMONG, table, optimize=False), points=2)
    assert_allclose(fit_at(AMONG, table).predict(outcome="r")[0, 0], shares, atol=1e-7)
    drawn = stangen.Model(AMONG, pd.concat([table] * 1000)).simulate({"v": 1.5})
    assert_allclose(pd.crosstab(drawn.index, drawn.r) / 1000, shares, atol=0.045)
    assert (pd.crosstab(drawn.index, drawn.r).to_numpy()[shares == 0] == 0).all()
    with pytest.raises(StangenError, match="is not among"):
        stangen.Model(AMONG, table.assign(r=["d", "a", "b", "a"]))


def test_the_non_decision_time_sees_only_the_levels_on_offer():
    text = """rt | dec(r) ~ race(wald(v*worth, threshold=1), ndt=0.02*sum(worth), among=c(a, b))
    worth[r] = c(1, 2, 4); v ~ normal(0, 2)"""
    table = pd.DataFrame({"a": [1, 3], "b": [2, 1], "r": [1, 3], "rt": [0.5, 0.6]})
    expected = [
        density([Wald(1, 1), Wald(2, 1)], 0, 0.5 - 0.06),
        density([Wald(4, 1), Wald(1, 1)], 0, 0.6 - 0.1),
    ]
    model = stangen.Model(text, table)
    assert_allclose(model.log_likelihood({"v": 1}), np.log(expected))
    assert_agrees(model, points=2)


def test_a_race_beside_a_diffusion_leaves_it_its_upper_boundary():
    text = """rt | dec(r) ~ mixture(0.5, wiener(v, bs=1, ndt=0.1, bias=0.5),
    race(wald(worth, threshold=1), ndt=0.1)); worth[cue] = c(0=1, 1=2); v ~ normal(0, 2)"""
    table = pd.DataFrame({"cue": [0, 1, 1], "r": [1, 0, 1], "rt": [0.5, 0.6, 0.9]})
    table = table.astype({"cue": "category", "r": "category"})
    reordered = table.assign(cue=pd.Categorical(table.cue, [1, 0]))
    one, other = (stangen.Model(text, t).log_likelihood({"v": 1}) for t in (table, reordered))
    assert_allclose(other, one)


@pytest.mark.parametrize(
    "racers", ["wald(v, threshold=1), wald(0.5, threshold=1)", "wald(c(v, 0.5), threshold=1)"]
)
def test_a_decision_of_0_or_1_has_the_mean_of_its_ones_in_any_order(racers):
    table = pd.DataFrame({"r": pd.Categorical([0, 1, 1], [1, 0]), "rt": [0.5, 0.6, 0.9]})
    fit = fit_at(f"rt | dec(r) ~ race({racers}, ndt=0.2); v ~ normal(0, 2)", table)
    expected = moment([Wald(1.5, 1), Wald(0.5, 1)], 0)
    assert_allclose(first(fit.predict(outcome="r")), expected, atol=1e-7)
    assert_agrees(fit.model, points=2)


def test_a_written_racer_may_have_a_parameter_with_a_racers_number():
    text = """rt | dec(r) ~ race(custom(log(v*v_1) - v*v_1*rt, lower=0, cdf=-expm1(-v*v_1*rt)),
    ndt=0); v[r] = c(3, 2); v_1 ~ gamma(2, 1)"""
    table = trials(2)
    expected = np.log(0.5 * np.where(table.r == 1, 3, 2)) - 2.5 * table.rt
    model = stangen.Model(text, table)
    assert_allclose(model.log_likelihood({"v_1": 0.5}), expected)
    assert_agrees(model, points=2)


@pytest.mark.cmdstan
@pytest.mark.validate
def test_both_engines_give_one_density_and_gradient():
    text = """rt | dec(r) + cens(kind) ~ mixture(0.6,
        race(lba(v, threshold=A + B, start=A), lba(1, threshold=A + B, start=A), ndt=t0),
        race(wald(v), lognormal(), ndt=t0)); params v, A, B, t0"""
    table = trials(2).assign(kind=[-1, *[0] * 10, 1])
    compiled = stangen.Model(text, table.assign(r=table.r.mask(table.kind != 0))).compiled
    assert_engines_agree(compiled)


def test_whole_subjects_may_guess():
    (race, racers), table = RACES["ballistic"], trials(3)
    call, prior = race.split(";")
    table = table.assign(subject=np.arange(len(table)) % 3)
    text = f"rt | dec(r) ~ mixture(0.7, {call}, uniform(lower=0, upper=5), by=subject); {prior}"
    expected = 0
    for _, rows in table.groupby("subject"):
        racing = np.prod(
            [density(racers, r - 1, rt - NDT) for rt, r in zip(rows.rt, rows.r, strict=True)]
        )
        expected += np.log(0.7 * racing + 0.3 / 15 ** len(rows))
    fit = made_up(text, table, {"v": 1.5}, draws=2, spread=0)
    compiled = fit.model.compiled
    found = total_log_likelihood(compiled.layout, compiled.bound.rows, {"v": np.array([1.5])})
    assert_allclose(found, expected)
    assert_agrees(fit.model)


def test_a_check_keeps_the_shares_of_the_answered_trials_together():
    table = trials(3)
    table = table.assign(late=1 * (table.rt > 2), r=table.r.mask(table.rt > 2))
    text = f"rt | dec(r) + cens(late) ~ {RACES['ballistic'][0]}"
    check = made_up(text, table.assign(rt=table.rt.clip(upper=2)), draws=5).check()
    shares = [f"share of r {level}" for level in (1, 2, 3)]
    assert list(check.table.droplevel(0).index[:4]) == [*shares, "share censored"]
    assert "rt: the shares of r are of answered trials." in check.notes
