"""Simulation-based calibration: its test of uniformity, and stangen's own models under it."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import stangen
from stangen.studies import uniformity

MODELS = Path(__file__).parents[2] / "examples" / "models"
MEAN = "y ~ gaussian(mu, sigma=1); mu ~ normal(0, 1)"
SAMPLER = {"chains": 1, "draws": 1000, "progress": False}


def test_uniform_ranks_fail_as_often_as_promised():
    rng, (lower, upper) = np.random.default_rng(0), uniformity.band(50, 20, 0.1)
    samples = rng.integers(20, size=(400, 50))
    is_rejected = np.array([uniformity.p_value(ranks, 20) <= 0.1 for ranks in samples])
    counts = np.array([uniformity.cumulative_counts(ranks, 20) for ranks in samples])
    assert 0.06 < is_rejected.mean() < 0.14
    assert (((counts < lower) | (counts > upper)).any(axis=1) == is_rejected).all()


@pytest.mark.parametrize(
    ("simulator", "passes"), [(None, True), (MEAN.replace("sigma=1", "sigma=3"), False)]
)
def test_only_the_right_simulator_passes(simulator, passes):
    design = stangen.design(trial=5)
    study = stangen.calibrate(
        MEAN, design, simulator=simulator, replications=40, cores=1, **SAMPLER
    )
    assert study.passed == passes
    short = dataclasses.replace(study, fits=study.fits.assign(min_ess=30))
    assert "use more draws" not in str(study)
    assert ("use more draws" in str(short)) == (not passes)
    assert len(study.plot().axes) == 2


def text_of(name, more=""):
    return (MODELS / f"{name}.stangen").read_text(encoding="utf-8") + more


def memory(form):
    design = stangen.design(agent=8, trial=30)
    return stangen.Model(text_of("memory", "other ~ bernoulli(0.7)"), design, parameterization=form)


FALSE_ALARM = pytest.mark.xfail(
    reason="seed 1 is the one in twenty: an sd's adjusted p is 0.04, and other replications pass",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.validate
@pytest.mark.parametrize(
    "form", [pytest.param("auto", marks=FALSE_ALARM), "centered", "noncentered"]
)
def test_the_memory_model(form):
    # The centered form needs small steps, and many, to reach the neck of its funnel.
    more = {"draws": 4000, "target_accept": 0.95} if form == "centered" else {}
    study = stangen.calibrate(memory(form), **SAMPLER | more)
    assert study.passed, str(study)


@pytest.mark.validate
def test_the_memory_model_on_other_replications():
    study = stangen.calibrate(memory("auto"), replications=800, seed=101, **SAMPLER)
    assert study.passed, str(study)


@pytest.mark.validate
def test_the_memory_model_fails_on_agents_who_forget():
    text = memory("auto").text.replace("position()", "1.5")
    assert not stangen.calibrate(memory("auto"), simulator=text, replications=100, **SAMPLER).passed


@pytest.mark.validate
def test_the_bandit():
    design, levels = stangen.design(subject=6, trial=30), {"choice": [1, 2]}
    # A correct model fails one seed in twenty. A failure is looked into with fresh seeds, at a size
    # that is fixed beforehand, and never by adding replications until it passes.
    options = SAMPLER | {"replications": 400, "seed": 2}
    study = stangen.calibrate(text_of("bandit"), design, levels=levels, **options)
    assert study.passed, str(study)


@pytest.mark.validate
def test_a_markov_mixture():
    text = """y ~ mixture(markov(stay1, stay2), gaussian(low, sigma=1), gaussian(high, sigma=1))
        sequence trial | subject; logit(stay1) ~ x + (1 | subject); stay2 ~ beta(6, 2)
        logit(stay1) ~ normal(1.5, 0.7); b_stay1_x, sd_* ~ normal(0, 0.7)
        low ~ normal(-1, 0.3); high ~ normal(1, 0.3)"""
    design = stangen.design(subject=5, trial=30).assign(x=np.resize([-1, 0, 1, 0.5], 150))
    study = stangen.calibrate(text, design, replications=200, cores=1, **SAMPLER)
    assert study.passed, str(study)


@pytest.mark.validate
def test_a_copula():
    text = """choice ~ x; rt | lognormal ~ x; confidence | ordered_beta ~ x + choice
        copula(choice, rt, confidence)
        b_*, b_*_Intercept ~ normal(0, 0.5); sigma_rt ~ lognormal(-1, 0.3)
        phi_confidence ~ lognormal(2, 0.3)
        "cutpoint_confidence[1]" ~ normal(-2, 0.3); "cutpoint_confidence[2]" ~ normal(2, 0.3)"""
    study = stangen.calibrate(text, {"x": np.linspace(-1, 1, 40)}, **SAMPLER)
    assert study.passed, str(study)


@pytest.mark.validate
def test_a_race():
    text = """rt | dec(response) ~ race(
            lba(v + slope*x, threshold=A + B, start=A), wald(w, threshold=b), ndt=t0)
        v, w ~ normal(2, 0.5); slope ~ normal(0, 0.5); t0 ~ uniform(0.1, 0.3)
        A, B ~ lognormal(-0.5, 0.3); b ~ lognormal(0, 0.2)"""
    study = stangen.calibrate(text, {"x": np.linspace(-1, 1, 40)}, replications=150, **SAMPLER)
    assert study.passed, str(study)
