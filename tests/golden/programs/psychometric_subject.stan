// Written by stangen for the model:
//
//   # A logistic psychometric function varies by subject.
//   # a is its location, and b its log slope.
//   # Columns: subject, x (the stimulus, here in seconds), k (responses) of n (trials).
//   k | trials(n) ~ exp(b) * (x - a)
//   a, b ~ 1 + (1|subject)
//   a ~ normal(0, 0.06);  b ~ normal(3, 1)
//   sd_*__a ~ normal(0, 0.06);  sd_*__b ~ normal(0, 0.5)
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
  real a;                          // population mean of a
  real b;                          // population mean of b
  real<lower=0> sd_subject__a;     // spread of a across subject
  real<lower=0> sd_subject__b;     // spread of b across subject
  matrix[2, N_subject] z_subject;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: a, b.
  matrix[N_subject, 2] r_subject = diag_pre_multiply([sd_subject__a, sd_subject__b]', z_subject)';
}
model {
  vector[N_subject] b_by_subject = b + r_subject[:, 2];
  vector[N_subject] a_by_subject = a + r_subject[:, 1];
  vector[N] logit_mu = exp(b_by_subject)[subject] .* (x - a_by_subject[subject]);

  // Priors
  a ~ normal(0, 0.06);
  b ~ normal(3, 1);
  sd_subject__a ~ normal(0, 0.06);
  sd_subject__b ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  k_value ~ binomial_logit(n_value, logit_mu);
}
