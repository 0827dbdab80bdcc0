"""For each file in examples/models, a design to simulate on and the true values."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from models import (
    custom_loops,
    diffusion_loops,
    loops,
    margin_cases,
    markov_cases,
    option_cases,
    race_cases,
    tree_cases,
)

import stangen

FOLDER = Path(__file__).parents[2] / "examples" / "models"


@dataclass(frozen=True)
class Case:
    name: str
    design: Callable
    """From a number of participants and of trials, to a table without outcomes."""
    size: tuple[int, int]
    """Enough participants and trials to recover the values."""
    values: dict
    loop: Callable
    """The likelihood, written without stangen."""
    missed: tuple[str, ...]
    """The columns that a missed trial leaves empty."""
    levels: dict | None = None
    fixed: str | None = None

    @property
    def text(self):
        return (FOLDER / f"{self.name}.stangen").read_text(encoding="utf-8")

    def simulate(self, participants, trials, seed=1, values=None):
        model = stangen.Model(self.text, self.design(participants, trials))
        given = self.values | (values or {})
        return model.simulate(given, seed=seed, levels=self.levels, fixed=self.fixed)

    def ragged(self):
        """A small table with unequal sequences and missed trials, in no order, and its truth."""
        table = self.simulate(4, 24)
        truth, rng = table.attrs["truth"], np.random.default_rng(2)
        table = table.sample(frac=0.8, random_state=3).reset_index(drop=True)
        is_missed = rng.random(len(table)) < 0.15
        return table.assign(**{name: table[name].mask(is_missed) for name in self.missed}), truth


def trials_of(subjects, trials, **columns):
    """Each column is a function of a random generator and the number of rows."""
    table, rng = stangen.design(subject=subjects, trial=trials), np.random.default_rng(0)
    return table.assign(**{name: draw(rng, len(table)) for name, draw in columns.items()})


def one_of(*values):
    return lambda rng, size: rng.choice(values, size)


def between(low, high):
    return lambda rng, size: rng.uniform(low, high, size).round(2)


def pennies(agents, trials):
    """Opponents favour either side, and change their minds every 40 trials."""
    table, rng = stangen.design(agent=agents, trial=trials), np.random.default_rng(0)
    rates = rng.choice([0.1, 0.3, 0.7, 0.9], (agents, trials // 40 + 1))
    return table.assign(other=rng.binomial(1, rates[table.agent - 1, table.trial // 40]))


def stimuli(group):
    def design(levels, trials):
        return stangen.design(**{group: levels}, x=np.linspace(-0.3, 0.3, 9), n=[trials])

    return design


def stimuli_by_age_and_block(levels, trials):
    return stangen.design(age_group=levels, block=levels, x=np.linspace(-0.3, 0.3, 9), n=[trials])


def cues(subjects, trials):
    table = trials_of(subjects, trials, cue=one_of(1, 2, 3, 4))
    return table.assign(should_go=table.cue % 2, valence=np.where(table.cue <= 2, 1, -1))


def reversals(subjects, trials):
    """The likelier outcome changes every 20 trials."""
    table, rng = trials_of(subjects, trials), np.random.default_rng(0)
    return table.assign(outcome=rng.binomial(1, np.where(table.trial // 20 % 2, 0.8, 0.2)))


def wandering_payoffs(subjects, trials):
    def payoff(rng, size):
        means = np.cumsum(rng.normal(0, 0.3, (subjects, trials)), axis=1)
        return (means.ravel() + rng.normal(size=size)).round(2)

    return trials_of(subjects, trials, payoff_1=payoff, payoff_2=payoff)


def with_columns(**columns):
    return lambda subjects, trials: trials_of(subjects, trials, **columns)


def sds(group, **values):
    return {f"sd_{group}__{name}": value for name, value in values.items()}


def rescor(choice_rt, choice_confidence, rt_confidence):
    return {
        "rescor__choice__rt": choice_rt,
        "rescor__choice__confidence": choice_confidence,
        "rescor__rt__confidence": rt_confidence,
    }


ARMS = {"choice": [1, 2]}
PLAYED = ("choice", "reward")
MEMORY = {"bias": 0.4, "beta": 0.9}
AGENTS = sds("agent", bias=0.4, beta=0.3) | {"cor_agent__bias__beta": 0.3}
CURVE = {"a": 0.05, "b": 2.8}
AGES, BLOCKS = sds("age_group", a=0.04, b=0.3), sds("block", a=0.02, b=0.2)
OBSERVER = {
    "alpha": 0.2,
    "noise": 0.7,
    "lapse": 0.03,
    "rt0": -0.9,
    "rt1": 0.8,
    "sigma_rt": 0.4,
    "c0": 0.3,
    "c1": -1.0,
    "c2": 1.0,
    "c3": -0.6,
    "phi_confidence": 6,
    "cutpoint_confidence[1]": -2.0,
    "cutpoint_confidence[2]": 1.8,
    **rescor(0.2, -0.1, -0.4),
}
SIGNED = with_columns(stimulus=one_of(-2, -1, -0.5, -0.2, 0.2, 0.5, 1, 2))

CASES = (
    Case(
        "biased_agent",
        pennies,
        (20, 60),
        {"bias": 0.8, "sd_agent__bias": 0.6},
        loops.biased_agent,
        ("choice",),
    ),
    Case("memory", pennies, (20, 100), MEMORY | AGENTS, loops.memory, ("choice", "other")),
    Case("memory_complete_pooling", pennies, (8, 80), MEMORY, loops.memory, ("choice",)),
    Case(
        "memory_no_pooling",
        pennies,
        (4, 400),
        {f"b_bias_agent[{i + 1}]": x for i, x in enumerate((-0.8, 0.0, 0.5, 1.0))}
        | {f"b_beta_agent[{i + 1}]": x for i, x in enumerate((1.2, 0.6, -0.7, 0.9))},
        loops.memory,
        ("other",),
    ),
    Case(
        "memory_noise",
        pennies,
        (20, 100),
        AGENTS | {"bias": 0.5, "beta": 1.5, "noise": 0.15},
        loops.memory,
        ("choice",),
    ),
    Case(
        "memory_forgetting",
        pennies,
        (16, 120),
        MEMORY | AGENTS | {"forgetting": 0.25, "sd_agent__forgetting": 0.3},
        loops.memory,
        ("choice", "other"),
    ),
    Case(
        "psychometric",
        stimuli_by_age_and_block,
        (6, 20),
        CURVE | AGES | BLOCKS,
        loops.psychometric,
        ("k",),
    ),
    Case(
        "psychometric_age_group",
        stimuli("age_group"),
        (8, 60),
        CURVE | AGES,
        loops.psychometric,
        ("k",),
    ),
    Case(
        "psychometric_block", stimuli("block"), (8, 90), CURVE | BLOCKS, loops.psychometric, ("k",)
    ),
    Case(
        "psychometric_crossed",
        stimuli_by_age_and_block,
        (5, 60),
        CURVE | AGES | BLOCKS | sds("age_group:block", a=0.015, b=0.15),
        loops.psychometric,
        ("k",),
    ),
    Case(
        "psychometric_subject",
        stimuli("subject"),
        (12, 30),
        CURVE | sds("subject", a=0.05, b=0.3),
        loops.psychometric,
        ("k",),
    ),
    Case(
        "psychometric_lapse",
        stimuli("subject"),
        (12, 60),
        CURVE | {"lapse": 0.05} | sds("subject", a=0.05, b=0.3, lapse=0.4),
        loops.psychometric,
        ("k",),
    ),
    Case(
        "bandit",
        trials_of,
        (16, 100),
        {"alpha": 0.25, "beta": 2.5, "cor_subject__alpha__beta": 0.2}
        | sds("subject", alpha=0.5, beta=0.5),
        loops.bandit(start=0),
        PLAYED,
        ARMS,
    ),
    Case(
        "bandit_two_rates",
        trials_of,
        (16, 120),
        {"alpha_gain": 0.4, "alpha_loss": 0.15, "beta": 3}
        | sds("subject", alpha_gain=0.4, alpha_loss=0.4, beta=0.5),
        loops.bandit(start=0.5),
        PLAYED,
        ARMS,
    ),
    Case(
        "bandit_sticky",
        trials_of,
        (16, 100),
        {"alpha": 0.3, "beta": 3, "kappa": 0.6} | sds("subject", alpha=0.4, beta=0.3, kappa=0.6),
        loops.bandit(start=0.5),
        PLAYED,
        ARMS,
    ),
    Case(
        "go_nogo",
        cues,
        (12, 120),
        {"alpha": 0.2, "beta": 3, "bias": 0.5, "pavlov": 0.8}
        | sds("subject", alpha=0.4, beta=0.3, bias=0.7, pavlov=0.4),
        loops.go_nogo,
        ("go", "success"),
        fixed="valence",
    ),
    Case(
        "kalman_bandit",
        wandering_payoffs,
        (12, 100),
        {"beta": 1.2, "phi": 0.6, "drift": 0.1} | sds("subject", beta=0.6, phi=0.5),
        loops.kalman_bandit,
        ("choice",),
        ARMS,
    ),
    Case(
        "win_stay_lose_shift",
        trials_of,
        (16, 100),
        {"stay": 1.5, "shift": 0.7} | sds("subject", stay=0.6, shift=0.6),
        loops.win_stay_lose_shift,
        PLAYED,
    ),
    Case(
        "prospect_theory",
        with_columns(gain=between(2, 30), loss=between(1, 12), sure=one_of(0, 0, 2, 5)),
        (12, 120),
        {"beta": 1.0, "lambda": 1.8, "rho": 0.8}
        | sds("subject", beta=0.3, rho=0.2, **{"lambda": 0.4}),
        loops.prospect_theory,
        ("gamble",),
    ),
    Case(
        "discounting",
        with_columns(sooner=between(5, 30), later=between(30, 50), delay=one_of(7, 30, 90, 180)),
        (12, 80),
        {"k": 0.02, "beta": 0.3} | sds("subject", k=0.8, beta=0.3),
        loops.discounting,
        ("wait",),
    ),
    Case(
        "irt_2pl",
        lambda people, items: stangen.design(person=people, item=items),
        (120, 16),
        {"difficulty": 0.6, "discrimination": 1.5}
        | sds("item", difficulty=0.8, discrimination=0.3),
        loops.irt_2pl,
        ("correct",),
    ),
    Case(
        "diffusion",
        with_columns(condition=one_of("easy", "hard")),
        (8, 80),
        {"b_condition[easy]": 1.5, "b_condition[hard]": 0.5, "bs": 1.6, "bias": 0.45}
        | {"ndt": 0.3}
        | sds("subject", Intercept=0.5, bs=0.2, ndt=0.2),
        loops.diffusion,
        ("rt", "response"),
    ),
    Case(
        "diffusion_variability",
        with_columns(condition=one_of("easy", "hard")),
        (8, 150),
        {"b_condition[easy]": 2.0, "b_condition[hard]": 0.8, "bs": 1.6, "bias": 0.45}
        | {"ndt": 0.3, "drift_sd": 1.2}
        | sds("subject", Intercept=0.5, bs=0.2, ndt=0.2),
        diffusion_loops.diffusion_variability,
        ("rt", "response"),
    ),
    Case(
        "learning_diffusion",
        with_columns(pair=one_of("AB", "CD")),
        (8, 80),
        {"alpha": 0.15, "scaling": 3, "bs": 1.8, "ndt": 0.3}
        | sds("subject", alpha=0.4, scaling=0.6, bs=0.25),
        loops.learning_diffusion,
        ("rt", "response", "reward"),
    ),
    Case(
        "log_logistic_rt",
        with_columns(difficulty=one_of(-1, 0, 1)),
        (10, 80),
        {"log_typical": 5.8, "b_typical_difficulty": 0.2, "log_steepness": 1.3, "shift": 250}
        | sds("subject", typical=0.25),
        custom_loops.log_logistic_rt,
        ("rt",),
    ),
    Case(
        "contaminant_rt",
        with_columns(difficulty=one_of(-1, 0, 1)),
        (10, 80),
        {"w": 0.92, "mu": -0.8, "b_mu_difficulty": 0.2, "sigma1": 0.35, "ndt1": 0.25}
        | sds("subject", mu=0.25),
        loops.contaminant_rt,
        ("rt",),
    ),
    Case(
        "working_memory",
        with_columns(set_size=one_of(1, 2, 4, 6)),
        (10, 120),
        {"logit_w": 2.5, "b_w_log(set_size)": -1.2}
        | {"log_precision": 2.8, "b_precision_log(set_size)": -0.5}
        | sds("subject", w=0.5, precision=0.5),
        loops.working_memory,
        ("error",),
    ),
    Case(
        "strategy_mixture",
        trials_of,
        (30, 50),
        {"w": 0.6, "beta": 1.5, "bias": 0.5},
        loops.strategy_mixture,
        PLAYED,
    ),
    Case(
        "hgf",
        reversals,
        (16, 200),
        {"omega": -2.5, "zeta": 2.0} | sds("subject", omega=0.6, zeta=0.4),
        loops.gaussian_filter,
        ("choice",),
    ),
    Case(
        "learning_symptoms",
        trials_of,
        (40, 100),
        {"alpha": 0.35, "beta": 4, "intercept": 12, "slope": 20, "sigma_symptoms": 3}
        | sds("subject", alpha=0.9, beta=0.3),
        loops.learning_symptoms,
        (*PLAYED, "symptoms"),
        ARMS,
    ),
    Case(
        "lapsing",
        markov_cases.design,
        (12, 300),
        markov_cases.VALUES,
        markov_cases.lapsing,
        ("choice",),
    ),
    Case(
        "two_high_threshold",
        tree_cases.lists,
        (40, 30),
        tree_cases.VALUES,
        tree_cases.two_high_threshold,
        ("unsure",),
    ),
    Case(
        "ballistic_race",
        race_cases.design,
        (12, 120),
        race_cases.BALLISTIC,
        race_cases.ballistic_race,
        ("rt", "response"),
    ),
    Case(
        "learning_race",
        trials_of,
        (16, 100),
        race_cases.LEARNING,
        race_cases.learning_race,
        ("rt", *PLAYED),
        {"choice": [1, 2, 3]},
    ),
    Case(
        "diffusion_confidence",
        SIGNED,
        (1, 300),
        margin_cases.DIFFUSION_CONFIDENCE,
        margin_cases.diffusion_confidence,
        ("rt",),
    ),
    Case("confidence", SIGNED, (1, 400), OBSERVER | {"ndt_rt": 0.3}, loops.confidence, ("rt",)),
    Case(
        "confidence_hierarchical",
        SIGNED,
        (4, 120),
        OBSERVER
        | {"guess": 0.05, "ndt_rt": 0.3}
        | sds("subject", alpha=0.3, noise=0.3, rt0=0.3, c0=0.6, ndt_rt=0.2),
        loops.confidence,
        ("confidence",),
    ),
    *(Case(**fields) for fields in option_cases.CASES),
)

BY_NAME = {case.name: case for case in CASES}
