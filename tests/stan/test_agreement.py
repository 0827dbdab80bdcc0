"""Stan's log density equals the evaluator's for each way of writing an expression or a prior.

Families, and features that cross, are rows of the matrix.
"""

import pytest
from agreement import Built, assert_agrees, variables
from sample_tables import mixed, with_gaps

import stangen
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

SEQUENCE = "sequence trial | subject; "
LEARNER = SEQUENCE + "log(beta) ~ normal(0, 1); logit(alpha) ~ normal(0, 1); "
CONFIDENCE = """
choice ~ bernoulli(p)
rt | shifted_lognormal ~ rt0 + rt1*H
confidence | ordered_beta ~ c0 + c1*H + c2*correct + c3*H*correct
copula(choice, rt, confidence)
p = lapse + (1 - 2*lapse) * Phi((x - alpha) / noise)
H = entropy(p)
correct = choice == (x > 0)
alpha ~ normal(0, 1);  log(noise) ~ normal(0, 2);  logit(2*lapse) ~ normal(-3, 1)
rt0, rt1, c0, c1, c2, c3 ~ normal(0, 2)
"""

HIERARCHIES = [
    "y ~ x + z + (x + z || subject)",
    "y ~ x + (1 | subject) + (0 + x + z | subject)",
    "y ~ cond + (cond | subject)",
    "y ~ x + (1 | subject) + (1 + x | item)",
    "choice ~ bias + beta*logit(share) + (1 + beta | subject)",
    "k | trials(n) ~ exp(b)*(x - a); a, b ~ 1 + (1|lab) + (1|item); a, b, sd_* ~ normal(0, 1)",
    "y ~ x + (1|p|subject); rt | lognormal ~ x + (1|p|subject)",
    "y ~ x + (1 | subject); b_x ~ normal(0, 1, lower=0)",
    "y ~ cond + (1 | subject)",
    "choice ~ side + (1 | subject)",
    LEARNER + "arm ~ categorical(softmax(beta*q)); logit(alpha), log(beta) ~ 1 + (1|p|subject);"
    "state q[arm] = 0 -> q[arm] + alpha*(reward - q[arm])",
]

EXPRESSIONS = [
    "y ~ 1",
    "y ~ 0 + cond:side + flag:z + scale(x)",
    "y ~ flag + C(item, sum)",
    "y ~ cond; sigma ~ side",
    'y ~ cond; "b_cond[b]" ~ constant(0.5); "b_cond[c]" ~ exponential(1)',
    'y ~ cond; "b_cond[b]" ~ normal(0, 3); sigma ~ uniform(0, 5); b_Intercept ~ flat()',
    "log(rt) ~ x + I(x^2) + I(x > 0) + I(side == 'left'):z",
    "side ~ x",
    "choice | bernoulli(cloglog) ~ x",
    "k | binomial(cauchit) + trials(n) ~ x",
    "k | trials(n) ~ cond",
    "count | poisson ~ side",
    "count | poisson(softplus) + trunc(ub=40) ~ x",
    "count + 1 | negbinomial + trunc(lb=1) + cens(flag) ~ x",
    "y | student + se(size) ~ x",
    "rt | weibull + cens(censored, rt + 1) + trunc(lb=0.2, ub=9) + weights(size) ~ x",
    "rt | wiener + dec(side) ~ x",
    "cond ~ categorical(softmax(a=0, b=beta*x, c=bias + beta*z))",
    "y ~ gaussian(a*exp(b*x), sigma=s); a, b, s ~ normal(0, 1)",
    "y ~ x; sigma = sqrt(s^2 + size); log(s) ~ normal(0, 1)",
    "y ~ beta*ifelse(x > 0, x^rho, -lambda*(-x)^rho); beta, log(rho), log(lambda) ~ normal(0, 1)",
    "y ~ beta*u; u = ifelse(x > 0, v, 1/3); v = log(x)*exp(rho); beta, rho ~ normal(0, 1)",
    "y ~ bias + beta*((x > 0)/((z > 0) + 1)) + gamma*sign(x)*(flag and not z > 0 or other)",
    "y ~ beta*max(x, gamma, z) + min(bias, 2)*entropy(share); beta, gamma, bias ~ normal(0, 1)",
    "y ~ beta*entropy(Phi(gamma*x)); beta, gamma ~ normal(1, 1)",
    "choice ~ bernoulli(theta)",
    "rt ~ mixture(w, shifted_lognormal(mu), uniform(lower=0, upper=9)); params w",
    "y | cens(flag) ~ mixture(0.2, 0.3, gaussian(mu1), gaussian(mu2), gaussian(0))",
]

STATES = [
    SEQUENCE + "choice ~ logit(m); state m = 0.5 -> m + (other - m) / (position() + 1)",
    LEARNER + "choice ~ beta*v; state v = start -> v + alpha*(reward - v); start ~ normal(0, 1)",
    LEARNER + "choice ~ beta*(q[1] - q[0]); pe = reward - q[choice];"
    "state q[choice] = share -> q[choice] + ifelse(pe > 0, alpha, alpha/2)*pe else 0.9*q",
    LEARNER + "side ~ categorical(softmax(beta*q[cond] + kappa*last)); kappa ~ normal(0, 1);"
    "state q[cond, side] = 0 -> q[cond, side] + alpha*(reward - q[cond, side]) else alpha*q;"
    "state last[side] = 0 -> 1 else 0",
    LEARNER + "y ~ beta*p[1] + gamma*(max(q) - sum(q)); p = softmax(q); gamma ~ normal(0, 1);"
    "state q[arm] = 0 -> q[arm] + alpha*(reward - p[arm])",
    LEARNER + "y ~ beta*a; state a = 0 -> a + alpha*(b - x); state b = 1 -> a*alpha + y",
    LEARNER + "y ~ beta*v; state v = 0 -> v + alpha*entropy(Phi(v*x + 1))",
]

# What a textbook program derives from the columns.
DERIVED = [
    "y ~ scale(x) + center(log(size)) + scale(center(z)^2)",
    SEQUENCE + "y ~ log(position())",
    "sequence trial | lab:subject; y ~ last; state last = x -> y",
    "sequence size; y ~ scale(last); state last = 0 -> z",
    SEQUENCE + "y ~ b; state a = 0 -> a + x; state b = 0 -> b/2 + scale(a)",
    "y ~ beta*(ifelse(flag, cond, 'b') == 'b') + gamma*(cond != side) + bias*(side == 'left')",
    LEARNER + "y ~ beta*(q['a'] - q['c']); state q[cond] = 0 -> q[cond] + alpha*(x - q[cond])",
    LEARNER + "y ~ beta*q[3]; chosen = ifelse(flag, arm, item);"
    "state q[chosen] = 0 -> q[chosen] + alpha*x else q - alpha*q[chosen]",
    LEARNER + "y ~ beta*(q[7] + q[n]); taken = ifelse(flag, arm, 7); state q[taken] = 1 -> alpha*x",
    LEARNER + "y ~ beta*q[x > 0]; state q[flag] = 0 -> q[flag] + alpha*(side == 'left')",
    LEARNER
    + "y ~ beta*max(q); state q[cond, arm] = 0 -> alpha*(x + max(q[cond])) else q/2 + 0.1*min(q)",
    LEARNER + "y ~ beta*v; rate ~ slope*v + (1 | subject); slope ~ factor(cond);"
    "slope, b_* ~ normal(0, 1); state v = alpha -> v + inv_logit(rate)*(x - v)",
    LEARNER + "y ~ beta*v + rate; rate ~ seen + cond + (1 | subject); rate, b_* ~ normal(0, 1);"
    "state seen = 0 -> z; state v = 0 -> v + alpha*(rate - v)",
    "rt | shifted_lognormal ~ x; logit(ndt/fastest) ~ side + (1 | subject)",
    "rt ~ mixture(0.9, shifted_lognormal(mu), uniform(lower=0, upper=9)); "
    "logit(ndt1/fastest) ~ side",
    "rt | shifted_lognormal + cens(flag) ~ x; logit(ndt/fastest) ~ normal(0, 1)",
    SEQUENCE
    + "y ~ ifelse(gain > 0.3, beta, gamma)*v; gain = v/(v + 1); beta, gamma ~ normal(0, 1);"
    "state v = 1 -> (1 - gain)*v + ifelse(gain > 0.3, size, 0)",
    "y | cens(ifelse(flag, 'right', 'none')) ~ x",
    "choice ~ mixture(0.3, bernoulli(inv_logit(beta*x)), bernoulli(0.5), by=subject)",
]

COPULAS = [
    "y ~ x; y2 | student ~ x; copula(y, y2)",
    "count | poisson ~ x; rating | cumulative ~ x; y | gaussian ~ count; copula(count, y, rating)",
    "rt | lognormal + cens(censored, rt + 1) ~ x; k | binomial + trials(n) ~ x; copula(rt, k)",
]


FORMS = {
    "auto": {},
    "noncentered": {"parameterization": "noncentered"},
    "centered": {"parameterization": "centered"},
    "textbook": {"optimize": False},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("text", HIERARCHIES)
def test_every_form_has_the_models_density(text, form):
    assert_agrees(stangen.Model(text, mixed(), **FORMS[form]))


@pytest.mark.parametrize("form", ["auto", "noncentered", "textbook"])
@pytest.mark.parametrize("text", [*EXPRESSIONS, *STATES, *COPULAS, *DERIVED])
def test_the_program_has_the_models_density(text, form):
    assert_agrees(stangen.Model(text, mixed(), **FORMS[form]))


@pytest.mark.parametrize("form", ["auto", "textbook"])
@pytest.mark.parametrize("text", [*HIERARCHIES, *STATES, *COPULAS, *DERIVED])
def test_with_missing_cells_and_shuffled_rows(text, form):
    columns = ("y", "x", "rt", "choice", "arm", "reward", "other", "cond", "confidence", "count")
    table = with_gaps(mixed().drop(index=[8, 9, 19]), *columns)
    assert_agrees(stangen.Model(text, table, **FORMS[form]))


@pytest.mark.parametrize(
    "text", ["y ~ x + (x | subject)", "cond ~ x", "rating | cumulative ~ x", CONFIDENCE]
)
@pytest.mark.parametrize("options", [Options(threads=2), Options(priors_as_data=True)])
def test_options_keep_the_density(text, options):
    assert_agrees(stangen.Model(text, mixed()), options)


def test_generated_y_rep_follows_the_model():
    built = Built(stangen.Model("y ~ x", mixed(trials=200)), Options(generate=("y_rep",)))
    found = variables(built.stan, built.point(0))
    mean = found["b_Intercept"] + found["b_x"] * built.program.data["x"]
    unit = (found["y_rep"][0] - mean) / found["sigma"]
    assert abs(unit.mean()) < 0.1 and abs(unit.std() - 1) < 0.1
