// Written by stangen for the model:
//
//   choice ~ bias + beta*logit(memory) + (1+beta||agent)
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
  real bias;                      // population mean of bias
  real beta;                      // population mean of beta
  real<lower=0> sd_agent__bias;   // spread of bias across agent
  real<lower=0> sd_agent__beta;   // spread of beta across agent
  matrix[N_agent, 2] coef_agent;  // each level's own bias, beta
}
model {
  vector[N] logit_mu = coef_agent[agent, 1] + coef_agent[agent, 2] .* logit_memory;

  // Default priors
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  bias ~ student_t(3, 0, 2.5);
  beta ~ student_t(3, 0, 2.5);
  sd_agent__bias ~ student_t(3, 0, 2.5);
  sd_agent__beta ~ student_t(3, 0, 2.5);

  // Group effects
  // Centered: each agent is drawn about the population's values.
  for (k in 1:2) {
    coef_agent[:, k] ~ normal([bias, beta][k], [sd_agent__bias, sd_agent__beta][k]);
  }

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
generated quantities {
  // Each agent's deviations from the population.
  matrix[N_agent, 2] r_agent = coef_agent - rep_matrix([bias, beta], N_agent);
}
