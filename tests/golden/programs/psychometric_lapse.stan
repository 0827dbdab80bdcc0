// Written by stangen for the model:
//
//   # A logistic psychometric function has a lapse rate, and varies by subject.
//   # a is its location, and b its log slope. It levels off at `lapse` and 1 - `lapse`.
//   # Columns: subject, x (the stimulus, here in seconds), k (responses) of n (trials).
//   k | trials(n) ~ binomial(lapse + (1 - 2*lapse) * inv_logit(exp(b) * (x - a)))
//   a, b, logit(2*lapse) ~ 1 + (1|subject)
//   a ~ normal(0, 0.06);  b ~ normal(3, 1);  logit(2*lapse) ~ normal(-3, 1)
//   sd_*__a ~ normal(0, 0.06);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: n and x.
// With no data, taken as grouping columns: subject.

data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0> k_value;                   // the outcome (k)
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  array[N] int<lower=0> n_value;                   // number of trials (n)
  vector[N] x;                                     // column of the data
}
parameters {
  real a;                           // population mean of a
  real b;                           // population mean of b
  real logit_lapse;                 // population mean of 2*lapse, on the logit scale
  real<lower=0> sd_subject__a;      // spread of a across subject
  real<lower=0> sd_subject__b;      // spread of b across subject
  real<lower=0> sd_subject__lapse;  // spread of logit(2*lapse) across subject
  matrix[3, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: a, b, lapse.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__a, sd_subject__b, sd_subject__lapse]', z_subject)';
}
model {
  vector[N_subject] logit_lapse_by_subject = logit_lapse + r_subject[:, 3];
  vector[N_subject] lapse = 0.5 * inv_logit(logit_lapse_by_subject);
  vector[N_subject] b_by_subject = b + r_subject[:, 2];
  vector[N_subject] a_by_subject = a + r_subject[:, 1];
  vector[N] mu = lapse[subject]
      + (1 - 2 * lapse)[subject]
      .* inv_logit(exp(b_by_subject)[subject] .* (x - a_by_subject[subject]));

  // Priors
  a ~ normal(0, 0.06);
  b ~ normal(3, 1);
  logit_lapse ~ normal(-3, 1);
  sd_subject__a ~ normal(0, 0.06);
  sd_subject__b ~ normal(0, 0.5);
  sd_subject__lapse ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  k_value ~ binomial(n_value, mu);
}
