// Written by stangen for the model:
//
//   # Each agent favours one side, whatever has happened before.
//   # Columns: agent, choice (0 or 1).
//   choice ~ bias + (1|agent)
//   bias ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as grouping columns: agent.
// With no values of 'choice' to look at, its family is taken to be bernoulli. To choose: choice |
// FAMILY ~ ...

data {
  int<lower=1> N;                              // rows
  array[N] int<lower=0, upper=1> choice;       // the outcome
  int<lower=1> N_agent;                        // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
}
parameters {
  real bias;                     // population mean of bias
  real<lower=0> sd_agent__bias;  // spread of bias across agent
  vector[N_agent] z_agent;       // each level's deviation, on a unit scale
}
transformed parameters {
  // Each agent's deviations from the population: bias.
  vector[N_agent] r_agent = sd_agent__bias * z_agent;
}
model {
  vector[N_agent] bias_by_agent = bias + r_agent;

  // Priors
  bias ~ normal(0, 1);
  sd_agent__bias ~ normal(0, 0.5);

  // Group effects
  z_agent ~ std_normal();  // non-centered: this makes r_agent normal

  // Likelihood
  choice ~ bernoulli_logit(bias_by_agent[agent]);
}
