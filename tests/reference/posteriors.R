# Rscript posteriors.R: writes posteriors.json, from brms's programs on CmdStan and the loo package.
suppressPackageStartupMessages(library(brms))
table <- read.csv("table.csv")

posterior <- function(names, ..., more = NULL) {
  file <- cmdstanr::write_stan_file(make_stancode(..., stanvars = more))
  fit <- cmdstanr::cmdstan_model(file)$sample(
    unclass(make_standata(...)), iter_sampling = 5000, seed = 1, refresh = 0
  )
  found <- lapply(names, function(name) c(mean(fit$draws(name)), sd(fit$draws(name))))
  if (is.null(more)) return(list(posterior = found))
  list(posterior = found, loo = as.list(fit$loo()$estimates[, "Estimate"]))
}

log_lik <- stanvar(block = "genquant", scode = "
  vector[N] log_lik;
  for (n in 1:N) {
    real mean = X[n] * b + r_1_1[J_1[n]] + r_1_2[J_1[n]] * Z_1_2[n];
    log_lik[n] = normal_lpdf(Y[n] | mean, sigma);
  }")

found <- list(
  sleepstudy = posterior(
    c(b_Intercept = "b[1]", b_Days = "b[2]", sigma = "sigma", sd_Subject__Intercept = "sd_1[1]",
      sd_Subject__Days = "sd_1[2]", cor_Subject__Intercept__Days = "cor_1[1]"),
    Reaction ~ 0 + Intercept + Days + (Days | Subject), lme4::sleepstudy,
    prior = prior(normal(250, 100), coef = Intercept) + prior(normal(0, 20), coef = Days) +
      prior(normal(0, 50), class = sd) + prior(normal(0, 50), class = sigma) +
      prior(lkj(2), class = cor),
    more = log_lik
  ),
  cbpp = posterior(
    c(b_Intercept = "b[1]", "b_period[2]" = "b[2]", "b_period[3]" = "b[3]",
      "b_period[4]" = "b[4]", sd_herd__Intercept = "sd_1[1]"),
    incidence | trials(size) ~ 0 + Intercept + period + (1 | herd), lme4::cbpp, family = binomial,
    prior = prior(normal(0, 2), class = b) + prior(normal(0, 1), class = sd)
  ),
  rescor = posterior(
    c(b_y_x = "b_y[2]", sigma_y = "sigma_y", sigma_w = "sigma_w", rescor__y__w = "rescor[1]"),
    bf(y ~ 0 + Intercept + x) + bf(w ~ 0 + Intercept + x) + set_rescor(TRUE), table,
    prior = prior(normal(0, 2), resp = y) + prior(normal(0, 2), resp = w) +
      prior(normal(0, 2), class = sigma, resp = y) + prior(normal(0, 2), class = sigma, resp = w) +
      prior(lkj(2), class = rescor)
  )
)
jsonlite::write_json(found, "posteriors.json", auto_unbox = TRUE, digits = 5, pretty = TRUE)
