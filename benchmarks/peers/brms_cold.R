# Rscript brms_cold.R TABLE CORES: from a cold R to the sleepstudy summary, at brms's defaults.
# These are the steps of brm(backend = "cmdstanr"), less its conversion of the draws for rstan.
suppressPackageStartupMessages(library(brms))
given <- commandArgs(trailingOnly = TRUE)
table <- read.csv(given[1])
formula <- Reaction ~ Days + (Days | Subject)

file <- cmdstanr::write_stan_file(make_stancode(formula, table), dir = tempdir())
fit <- cmdstanr::cmdstan_model(file)$sample(
  unclass(make_standata(formula, table)),
  chains = 4, parallel_chains = as.integer(given[2]), seed = 1, refresh = 0
)
print(fit$summary(c("b_Intercept", "b", "sigma", "sd_1", "cor_1")))
