// Written by stangen for the model:
//
//   choice ~ bias + beta*logit(memory) + (1+beta|agent)
//
// With no data, taken as numeric columns: memory.
// With no data, taken as grouping columns: agent.
// With no values of 'choice' to look at, its family is taken to be bernoulli. To choose: choice |
// FAMILY ~ ...

data {
  int<lower=1> N;                              // rows
  array[N] int<lower=0, upper=1> choice;       // the outcome
  int<lower=1> N_agent;                        // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
  vector[N] memory;                            // column of the data
}
transformed data {
  vector[N] logit_memory = logit(memory);
}
parameters {
  real bias;                        // population mean of bias
  real beta;                        // population mean of beta
  real<lower=0> sd_agent__bias;     // spread of bias across agent
  real<lower=0> sd_agent__beta;     // spread of beta across agent
  cholesky_factor_corr[2] L_agent;  // Cholesky factor of the correlations of bias, beta
  matrix[2, N_agent] z_agent;       // each level's deviations, uncorrelated and on a unit scale
}
transformed parameters {
  // Each agent's deviations from the population: bias, beta.
  matrix[N_agent, 2] r_agent =
      (diag_pre_multiply([sd_agent__bias, sd_agent__beta]', L_agent) * z_agent)';
}
model {
  vector[N_agent] bias_by_agent = bias + r_agent[:, 1];
  vector[N_agent] beta_by_agent = beta + r_agent[:, 2];
  vector[N] logit_mu = bias_by_agent[agent] + beta_by_agent[agent] .* logit_memory;

  // Default priors
  L_agent ~ lkj_corr_cholesky(2);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  bias ~ student_t(3, 0, 2.5);
  beta ~ student_t(3, 0, 2.5);
  sd_agent__bias ~ student_t(3, 0, 2.5);
  sd_agent__beta ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_agent) ~ std_normal();  // non-centered: r_agent's rows are multivariate normal

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
generated quantities {
  matrix[2, 2] cor_agent = multiply_lower_tri_self_transpose(L_agent);  // correlations
}
