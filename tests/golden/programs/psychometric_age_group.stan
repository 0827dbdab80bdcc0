// Written by stangen for the model:
//
//   # A logistic psychometric function varies by age group.
//   # a is its location, and b its log slope.
//   # Columns: age_group, x (the stimulus, here in seconds), k (responses) of n (trials).
//   k | trials(n) ~ exp(b) * (x - a)
//   a, b ~ 1 + (1|age_group)
//   a ~ normal(0, 0.06);  b ~ normal(3, 1)
//   sd_*__a ~ normal(0, 0.06);  sd_*__b ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: n and x.
// With no data, taken as grouping columns: age_group.

data {
  int<lower=1> N;                                      // rows
  array[N] int<lower=0> k_value;                       // the outcome (k)
  int<lower=1> N_age_group;                            // levels of age_group
  array[N] int<lower=1, upper=N_age_group> age_group;  // each row's age_group
  array[N] int<lower=0> n_value;                       // number of trials (n)
  vector[N] x;                                         // column of the data
}
parameters {
  real a;                              // population mean of a
  real b;                              // population mean of b
  real<lower=0> sd_age_group__a;       // spread of a across age_group
  real<lower=0> sd_age_group__b;       // spread of b across age_group
  matrix[2, N_age_group] z_age_group;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each age_group's deviations from the population: a, b.
  matrix[N_age_group, 2] r_age_group =
      diag_pre_multiply([sd_age_group__a, sd_age_group__b]', z_age_group)';
}
model {
  vector[N_age_group] b_by_age_group = b + r_age_group[:, 2];
  vector[N_age_group] a_by_age_group = a + r_age_group[:, 1];
  vector[N] logit_mu = exp(b_by_age_group)[age_group] .* (x - a_by_age_group[age_group]);

  // Priors
  a ~ normal(0, 0.06);
  b ~ normal(3, 1);
  sd_age_group__a ~ normal(0, 0.06);
  sd_age_group__b ~ normal(0, 0.5);

  // Group effects
  to_vector(z_age_group) ~ std_normal();  // non-centered: this makes r_age_group normal

  // Likelihood
  k_value ~ binomial_logit(n_value, logit_mu);
}
