"""The models, as each tool says them. Every prior is written, and is the same for all."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import tables
from benchmarks.records import Bambi, Brms, Case, Handwritten, Places, Stangen, Tool


def _stangen(seconds: float) -> Tool:
    return Tool("stangen", "stangen", Stangen(), seconds)


def _on_stanli(brms: Brms, seconds: float, target: float, chains: int = 2) -> Tool:
    return Tool("brms-stanli", "brms on stanli", brms, seconds, target, chains)


def _on_cmdstan(brms: Brms, seconds: float, target: float | None = None, chains: int = 2) -> Tool:
    recipe = replace(brms, engine="cmdstan")
    return Tool("brms-cmdstan", "brms on CmdStan", recipe, seconds, target, chains)


def _intercept_prior(mean: float, sd: float) -> str:
    """R code that puts a prior on the reported intercept, and lets brms still center its design.

    `0 + Intercept` would give the same posterior, and slow brms down.
    """
    line = f"target += normal_lpdf(Intercept - dot_product(means_X, b) | {mean}, {sd});"
    return f'prior("", class = Intercept), stanvars = stanvar(scode = "{line}", block = "model")'


def _memory() -> Case:
    places: Places = {
        "bias": ("b_Intercept",),
        "beta": ("b", 0),
        "sd_agent__bias": ("sd_1", 0),
        "sd_agent__beta": ("sd_1", 1),
        "cor_agent__bias__beta": ("cor_1", 0),
    }
    brms = Brms(
        f"""choice ~ logit_memory + (logit_memory | agent), family = bernoulli(),
        prior = prior(normal(0, 1), class = b) + prior(normal(0, 0.3), class = sd)
          + prior(lkj(2), class = cor) + {_intercept_prior(0, 1)}""",
        places,
    )
    bambi = Bambi(
        "choice ~ logit_memory + (logit_memory | agent)",
        {"Intercept": 1, "logit_memory": 1, "1|agent": 0.3, "logit_memory|agent": 0.3},
        {
            "bias": ("reported_intercept",),
            "beta": ("logit_memory",),
            "sd_agent__bias": ("1|agent_sigma",),
            "sd_agent__beta": ("logit_memory|agent_sigma",),
        },
        "cannot fit the correlation, so its model has none",
    )
    return Case(
        "memory",
        "Memory model, 100 agents x 120 trials (the peers get the memory column precomputed)",
        """choice ~ bias + beta*logit(memory) + (1+beta|agent)
        sequence trial | agent
        state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
        bias, beta ~ normal(0, 1);  sd_* ~ normal(0, 0.3);  cor_agent ~ lkj(2)""",
        tables.memory,
        tuple(places),
        (
            _stangen(20),
            _on_cmdstan(brms, 90, 20, chains=1),
            _on_stanli(brms, 40, 5, chains=1),
            Tool("bambi", "Bambi with nutpie", bambi, 40, 4, chains=1),
        ),
        tables.with_memory,
    )


def _sleepstudy() -> Case:
    places: Places = {
        "b_Intercept": ("b_Intercept",),
        "b_Days": ("b", 0),
        "sigma": ("sigma",),
        "sd_Subject__Intercept": ("sd_1", 0),
        "sd_Subject__Days": ("sd_1", 1),
        "cor_Subject__Intercept__Days": ("cor_1", 0),
    }
    brms = Brms(
        f"""Reaction ~ Days + (Days | Subject),
        prior = prior(normal(0, 20), class = b) + prior(normal(0, 50), class = sd)
          + prior(normal(0, 50), class = sigma) + prior(lkj(2), class = cor)
          + {_intercept_prior(250, 100)}""",
        places,
    )
    return Case(
        "sleepstudy",
        "sleepstudy",
        """Reaction ~ Days + (Days | Subject)
        b_Intercept ~ normal(250, 100);  b_* ~ normal(0, 20)
        sd_*, sigma ~ normal(0, 50);  cor_Subject ~ lkj(2)""",
        tables.sleepstudy,
        tuple(places),
        (_stangen(1), _on_cmdstan(brms, 4), _on_stanli(brms, 2, 3)),
    )


def _verbal_aggression() -> Case:
    formula = "r2 ~ Anger + Gender + btype + situ + (1|id) + (1|item)"
    slopes = {
        "b_Anger": ("Anger",),
        "b_Gender[M]": ("Gender", 0),
        "b_btype[scold]": ("btype", 0),
        "b_btype[shout]": ("btype", 1),
        "b_situ[self]": ("situ", 0),
    }
    places: Places = {
        "b_Intercept": ("b_Intercept",),
        **{name: ("b", i) for i, name in enumerate(slopes)},
        "sd_id__Intercept": ("sd_1", 0),
        "sd_item__Intercept": ("sd_2", 0),
    }
    brms = Brms(
        f"""{formula}, family = bernoulli(),
        prior = prior(normal(0, 2), class = b) + prior(normal(0, 1), class = sd)
          + {_intercept_prior(0, 2)}""",
        places,
    )
    bambi = Bambi(
        formula,
        dict.fromkeys(["Intercept", "Anger", "Gender", "btype", "situ"], 2)
        | {"1|id": 1, "1|item": 1},
        {
            "b_Intercept": ("reported_intercept",),
            **slopes,
            "sd_id__Intercept": ("1|id_sigma",),
            "sd_item__Intercept": ("1|item_sigma",),
        },
    )
    return Case(
        "verbagg",
        "VerbAgg, 316 persons crossed with 24 items",
        f"{formula};  b_Intercept, b_* ~ normal(0, 2);  sd_* ~ normal(0, 1)",
        tables.verbal_aggression,
        tuple(places),
        (
            _stangen(15),
            _on_cmdstan(brms, 60, chains=1),
            _on_stanli(brms, 30, 3, chains=1),
            Tool("bambi", "Bambi with nutpie", bambi, 30, chains=1),
        ),
    )


def _psychometric() -> Case:
    places: Places = {
        "a": ("b_a", 0),
        "b": ("b_b", 0),
        "sd_age_group__a": ("sd_1", 0),
        "sd_block__a": ("sd_2", 0),
        "sd_age_group__b": ("sd_3", 0),
        "sd_block__b": ("sd_4", 0),
    }
    brms = Brms(
        """bf(k | trials(n) ~ exp(b) * (x - a), a + b ~ 1 + (1|age_group) + (1|block), nl = TRUE),
        family = binomial(),
        prior = prior(normal(0, 0.06), nlpar = a) + prior(normal(3, 1), nlpar = b)
          + prior(cauchy(0, 5), class = sd, nlpar = a)
          + prior(cauchy(0, 5), class = sd, nlpar = b)""",
        places,
    )
    return Case(
        "psychometric",
        "Psychometric model, 3 age groups x 4 blocks, 660 rows",
        """k | trials(n) ~ exp(b) * (x - a)
        a, b ~ 1 + (1|age_group) + (1|block)
        a ~ normal(0, 0.06);  b ~ normal(3, 1);  sd_* ~ half_cauchy(0, 5)""",
        tables.psychometric,
        tuple(places),
        (_stangen(3), _on_cmdstan(brms, 40, chains=1), _on_stanli(brms, 25, 3, chains=1)),
    )


def _smooths(key: str, rows: int, family: str, variables: str, seconds: float) -> Case:
    """The unpenalized coefficients are not measured, since mgcv gives them arbitrary signs."""
    right, is_gaussian = " + ".join(f"s({x})" for x in variables), family == "gaussian"
    places: Places = {
        "b_Intercept": ("b_Intercept",),
        **{f"sds_s({x})": (f"sds_{place}", 0) for place, x in enumerate(variables, 1)},
        **({"sigma": ("sigma",)} if is_gaussian else {}),
    }
    classes = ["Intercept", "b", "sds", *(["sigma"] if is_gaussian else [])]
    priors = " + ".join(f"prior(student_t(3, 0, 10), class = {name})" for name in classes)
    brms = Brms(f"y ~ {right}, family = {family}(), prior = {priors}", places)
    names = ", ".join(["b_Intercept", "b_*", "sds_*", *classes[3:]])
    return Case(
        key,
        f"{right}, {rows:,} rows, {family}",
        f"y | {family} ~ {right};  {names} ~ student_t(3, 0, 10)",
        partial(tables.curves, rows, binary=not is_gaussian),
        tuple(places),
        (_stangen(2), _on_cmdstan(brms, seconds, 10, chains=2 if is_gaussian else 1)),
    )


def _gaussian_process() -> Case:
    places: Places = {
        "b_Intercept": ("b_Intercept",),
        "sdgp_gp(x)": ("sdgp_1", 0),
        "lscale_gp(x)": ("lscale_1", 0, 0),
        "sigma": ("sigma",),
    }
    priors = """prior = prior(normal(0, 2), class = Intercept) + prior(normal(0, 2), class = sdgp)
          + prior(lognormal(-1.5, 0.75), class = lscale, coef = gpx)
          + prior(normal(0, 2), class = sigma)"""
    exact, basis = (Brms(f"y ~ {term}, {priors}", places) for term in ("gp(x)", "gp(x, k = 40)"))
    approximate = replace(_on_cmdstan(basis, 10, chains=1), key="brms-basis")
    return Case(
        "gp",
        "Gaussian process, 80 rows at distinct values",
        """y ~ gp(x)
        b_Intercept, sdgp_*, sigma ~ normal(0, 2);  lscale_* ~ lognormal(-1.5, 0.75)""",
        tables.two_waves,
        tuple(places),
        (
            _stangen(2),
            _on_cmdstan(exact, 60, 10, chains=1),
            replace(approximate, title="brms on CmdStan, gp(x, k = 40)"),
        ),
    )


def _forms(key: str, groups: int, trials: int, family: str, seconds: float) -> Case:
    """The automatic form against the two plain ones."""
    is_binary = family == "bernoulli"
    noise = () if is_binary else ("sigma",)
    wide = ", ".join(["b_Intercept", "b_x", *noise])
    plain = (
        Tool(form, f"stangen, {form}", Stangen(form), seconds, 0.8, 1 if seconds > 20 else 2)
        for form in ("centered", "noncentered")
    )
    return Case(
        key,
        f"{trials:,} trials in each of {groups} groups, {family}",
        f"y | {family} ~ x + (1|g);  {wide} ~ normal(0, 2);  sd_* ~ normal(0, 1)",
        partial(tables.grouped, groups, trials, binary=is_binary),
        ("b_Intercept", "b_x", "sd_g__Intercept", *noise),
        (_stangen(3), *plain),
    )


def _bandit_data(table: pd.DataFrame) -> dict[str, Any]:
    shape = table["subject"].nunique(), table["trial"].nunique()
    columns = {name: table[name].to_numpy().reshape(shape) for name in ("choice", "reward")}
    return {"J": shape[0], "T": shape[1], **columns}


def _bandit() -> Case:
    places: Places = {
        "logit_alpha": ("logit_alpha",),
        "log_beta": ("log_beta",),
        "sd_subject__alpha": ("tau", 0),
        "sd_subject__beta": ("tau", 1),
        "cor_subject__alpha__beta": ("L", 1, 0),
    }
    loop = Handwritten("bandit.stan", _bandit_data, places, "cmdstan")
    return Case(
        "bandit",
        "Bandit model, 50 subjects x 200 trials",
        """choice ~ categorical(softmax(beta*q))
        sequence trial | subject
        state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
        logit(alpha), log(beta) ~ 1 + (1|p|subject)
        logit(alpha) ~ normal(0, 1.5);  log(beta) ~ normal(0, 1)
        sd_* ~ normal(0, 1);  cor_subject ~ lkj(2)""",
        tables.bandit,
        tuple(places),
        (_stangen(25), Tool("loop", "non-centered scalar loop on CmdStan", loop, 100, 4, chains=1)),
    )


def _confidence_data(table: pd.DataFrame) -> dict[str, Any]:
    is_end = table["confidence"].isin([0, 1]).to_numpy()
    columns = {name: table[name].to_numpy() for name in table}
    ends = {"N_ends": is_end.sum(), "end_number": is_end * is_end.cumsum()}
    return {"N": len(table), **columns, **ends}


def _confidence_start(table: pd.DataFrame) -> dict[str, Any]:
    """Stan's random starts put normal scores at infinity, so its author would give these."""
    return {
        **dict.fromkeys(["alpha", "log_noise", "rt0", "rt1", "c0", "c1", "c2", "c3"], 0.0),
        "logit_lapse": -3.0,
        "sigma_rt": 0.5,
        "ndt_rt": table["rt"].min() / 2,
        "phi_confidence": 3.0,
        "cutpoint": [-2.0, 2.0],
        "L": np.eye(3),
        "u_choice": np.full(len(table), 0.5),
        "u_end": np.full(_confidence_data(table)["N_ends"], 0.5),
    }


def _confidence() -> Case:
    scalars = "alpha log_noise logit_lapse rt0 rt1 c0 c1 c2 c3 sigma_rt ndt_rt phi_confidence"
    places: Places = {
        **{name: (name,) for name in scalars.split()},
        "cutpoint_confidence[1]": ("cutpoint", 0),
        "cutpoint_confidence[2]": ("cutpoint", 1),
        "rescor__choice__rt": ("R", 0, 1),
        "rescor__choice__confidence": ("R", 0, 2),
        "rescor__rt__confidence": ("R", 1, 2),
    }
    latent = Handwritten("confidence.stan", _confidence_data, places, "stanli", _confidence_start)
    return Case(
        "confidence",
        "Confidence model, 640 trials",
        """choice ~ bernoulli(p)
        rt | shifted_lognormal ~ rt0 + rt1*H
        confidence | ordered_beta ~ c0 + c1*H + c2*correct + c3*H*correct
        copula(choice, rt, confidence)
        p = lapse + (1 - 2*lapse) * Phi((stimulus - alpha) / noise)
        H = entropy(p)
        correct = choice == (stimulus > 0)
        alpha ~ normal(0, 1);  log(noise) ~ normal(0, 2);  logit(2*lapse) ~ normal(-3, 1)
        rt0, rt1, c0, c1, c2, c3 ~ normal(0, 2)
        sigma_rt ~ normal(0, 1);  ndt_rt ~ normal(0.2, 0.1);  phi_confidence ~ gamma(2, 0.2)
        cutpoint_confidence ~ normal(0, 3);  rescor ~ lkj(2)""",
        tables.confidence,
        tuple(places),
        (
            _stangen(30),
            Tool("latent", "latent uniforms and beta_cdf on stanli", latent, 250, 10, 1, 300),
        ),
    )


def _phylogenetic(key: str, repeats: int, *, with_species: bool = False) -> Case:
    formula = "y ~ x + (1 | gr(phylo, cov = A))" + (" + (1 | species)" if with_species else "")
    places: Places = {
        "b_Intercept": ("b_Intercept",),
        "b_x": ("b", 0),
        "sigma": ("sigma",),
        "sd_phylo__Intercept": ("sd_1", 0),
        **({"sd_species__Intercept": ("sd_2", 0)} if with_species else {}),
    }
    brms = Brms(
        f"""{formula}, data2 = list(A = as.matrix(read.csv("A.csv", row.names = 1))),
        prior = prior(normal(0, 10), class = b) + prior(student_t(3, 0, 20), class = sd)
          + prior(student_t(3, 0, 20), class = sigma) + {_intercept_prior(0, 50)}""",
        places,
    )
    peer = _on_stanli(brms, 20, 10, 1) if with_species else _on_cmdstan(brms, 30, 10, 1)
    return Case(
        key,
        f"Phylogeny of 200 species, {200 * repeats:,} rows"
        + (", with their own effects too" if with_species else ""),
        f"""{formula}
        b_Intercept ~ normal(0, 50);  b_x ~ normal(0, 10);  sd_*, sigma ~ student_t(3, 0, 20)""",
        partial(tables.traits, repeats, 5.0 if with_species else 0.0),
        tuple(places),
        (_stangen(3), peer),
        matrices=tables.phylogeny,
    )


CASES = {
    case.key: case
    for case in (
        _memory(),
        _sleepstudy(),
        _verbal_aggression(),
        _psychometric(),
        _smooths("smooth", 300, "gaussian", "x", 5),
        _smooths("smooths", 2000, "bernoulli", "xz", 30),
        _forms("few-binary", 200, 3, "bernoulli", 3),
        _forms("few-gaussian", 200, 3, "gaussian", 3),
        _forms("thousands", 8, 2000, "gaussian", 40),
        _bandit(),
        _confidence(),
        _gaussian_process(),
        _phylogenetic("phylogeny", 1),
        _phylogenetic("phylogeny-repeated", 5),
        _phylogenetic("phylogeny-species", 5, with_species=True),
    )
}
