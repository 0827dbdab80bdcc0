// Written by stangen for the model:
//
//   # Prospect theory weighs an even gamble against a sure amount (Kahneman and Tversky, 1979).
//   # rho is the curvature of the utility, and lambda the loss aversion.
//   # Columns: subject, gamble (1 if taken), gain and loss (positive amounts), sure (0 or more).
//   gamble | bernoulli ~ beta * (0.5*gain^rho - 0.5*lambda*loss^rho - sure^rho)
//   log(beta), log(lambda), logit(rho/2) ~ 1 + (1|subject)
//   log(beta), log(lambda), logit(rho/2) ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: gain, loss and sure.
// With no data, taken as grouping columns: subject.

data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> gamble;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] gain;                                  // column of the data
  vector[N] loss;                                  // column of the data
  vector[N] sure;                                  // column of the data
}
parameters {
  real log_beta;                     // population mean of beta, on the log scale
  real log_lambda;                   // population mean of lambda, on the log scale
  real logit_rho;                    // population mean of rho/2, on the logit scale
  real<lower=0> sd_subject__beta;    // spread of log(beta) across subject
  real<lower=0> sd_subject__lambda;  // spread of log(lambda) across subject
  real<lower=0> sd_subject__rho;     // spread of logit(rho/2) across subject
  matrix[3, N_subject] z_subject;    // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: beta, lambda, rho.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__beta, sd_subject__lambda, sd_subject__rho]', z_subject)';
}
model {
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 1];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] logit_rho_by_subject = logit_rho + r_subject[:, 3];
  vector[N_subject] rho = 2 * inv_logit(logit_rho_by_subject);
  vector[N_subject] log_lambda_by_subject = log_lambda + r_subject[:, 2];
  vector[N_subject] lambda = exp(log_lambda_by_subject);
  vector[N] logit_mu = beta[subject]
      .* (0.5 * pow(gain, rho[subject]) - (0.5 * lambda)[subject] .* pow(loss, rho[subject])
      - pow(sure, rho[subject]));

  // Priors
  log_beta ~ normal(0, 1);
  log_lambda ~ normal(0, 1);
  logit_rho ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 0.5);
  sd_subject__lambda ~ normal(0, 0.5);
  sd_subject__rho ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  gamble ~ bernoulli_logit(logit_mu);
}
