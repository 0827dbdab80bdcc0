// Written by stangen for the model:
//
//   # A logistic psychometric function varies by block.
//   # a is its location, and b its log slope.
//   # Columns: block, x (the stimulus, here in seconds), k (responses) of n (trials).
//   k | trials(n) ~ exp(b) * (x - a)
//   a, b ~ 1 + (1|block)
//   a ~ normal(0, 0.06);  b ~ normal(3, 1)
//   sd_*__a ~ normal(0, 0.06);  sd_*__b ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: n and x.
// With no data, taken as grouping columns: block.

data {
  int<lower=1> N;                              // rows
  array[N] int<lower=0> k_value;               // the outcome (k)
  int<lower=1> N_block;                        // levels of block
  array[N] int<lower=1, upper=N_block> block;  // each row's block
  array[N] int<lower=0> n_value;               // number of trials (n)
  vector[N] x;                                 // column of the data
}
parameters {
  real a;                      // population mean of a
  real b;                      // population mean of b
  real<lower=0> sd_block__a;   // spread of a across block
  real<lower=0> sd_block__b;   // spread of b across block
  matrix[2, N_block] z_block;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each block's deviations from the population: a, b.
  matrix[N_block, 2] r_block = diag_pre_multiply([sd_block__a, sd_block__b]', z_block)';
}
model {
  vector[N_block] b_by_block = b + r_block[:, 2];
  vector[N_block] a_by_block = a + r_block[:, 1];
  vector[N] logit_mu = exp(b_by_block)[block] .* (x - a_by_block[block]);

  // Priors
  a ~ normal(0, 0.06);
  b ~ normal(3, 1);
  sd_block__a ~ normal(0, 0.06);
  sd_block__b ~ normal(0, 0.5);

  // Group effects
  to_vector(z_block) ~ std_normal();  // non-centered: this makes r_block normal

  // Likelihood
  k_value ~ binomial_logit(n_value, logit_mu);
}
