// Written by stangen for the model:
//
//   # A delayed reward loses its value hyperbolically (Mazur, 1987).
//   # The choice is between an amount `later`, after a delay, and an amount `sooner`, now.
//   # Columns: subject, wait (1 if the later one is taken), sooner, later, delay (in days).
//   wait | bernoulli ~ beta * (later / (1 + k*delay) - sooner)
//   log(k), log(beta) ~ 1 + (1|subject)
//   log(k) ~ normal(-4, 2);  log(beta) ~ normal(-1, 1);  sd_* ~ normal(0, 1)
//
// With no data, taken as numeric columns: later, delay and sooner.
// With no data, taken as grouping columns: subject.
// If a name beside '*' is a parameter and not a column, declare it, keeping only the parameters in
// this line: params later, delay

data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> wait;             // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] later;                                 // column of the data
  vector[N] delay;                                 // column of the data
  vector[N] sooner;                                // column of the data
}
parameters {
  real log_k;                      // population mean of k, on the log scale
  real log_beta;                   // population mean of beta, on the log scale
  real<lower=0> sd_subject__k;     // spread of log(k) across subject
  real<lower=0> sd_subject__beta;  // spread of log(beta) across subject
  matrix[2, N_subject] z_subject;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: k, beta.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__k, sd_subject__beta]', z_subject)';
}
model {
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] log_k_by_subject = log_k + r_subject[:, 1];
  vector[N_subject] k_value = exp(log_k_by_subject);
  vector[N] logit_mu = beta[subject] .* (later ./ (1 + k_value[subject] .* delay) - sooner);

  // Priors
  log_k ~ normal(-4, 2);
  log_beta ~ normal(-1, 1);
  sd_subject__k ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  wait ~ bernoulli_logit(logit_mu);
}
