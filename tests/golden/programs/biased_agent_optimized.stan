// Written by stangen for the model:
//
//   # Each agent favours one side, whatever has happened before.
//   # Columns: agent, choice (0 or 1).
//   choice ~ bias + (1|agent)
//   bias ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//
// Optimized for speed: precomputed data, merged rows, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

data {
  int<lower=1> N;                    // rows, once those with the same predictors are merged
  int<lower=1> N_agent;              // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
  array[N] int<lower=0> choice_sum;  // the sum of choice
  array[N] int<lower=0> trials;      // out of how many trials

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[1] coefficient_centre;                   // about the coefficients' posterior mean
  matrix[1, 1] coefficient_spread;                // about the Cholesky factor of their covariance
  array[1, 1] vector[N_agent] agent_information;  // what each level's rows say of its effects
  vector[1 * N_agent] agent_pull;                 // that information times their estimate
  int<lower=1> N_settled;                         // values that the levels are sampled given
  matrix[1 * N_agent, N_settled] agent_coupling;  // how the pull moves with those
}
parameters {
  real<lower=0> sd_agent__bias;  // spread of bias across agent
  vector[1] z_coefficients;      // the coefficients, made uncorrelated and of unit scale
  // each level's deviations, on the unit scale of their posterior
  array[1] vector[N_agent] z_agent;
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[1] coefficients = coefficient_centre + coefficient_spread * z_coefficients;
  real bias = coefficients[1];  // population mean of bias
  // Each agent's deviations from the population: bias.
  matrix[N_agent, 1] r_agent;
  real log_jacobian_agent;  // of the map from z_agent to them
  {
    vector[1 * N_agent] pull = agent_pull + agent_coupling * z_coefficients;
    // Each deviation's posterior is about normal, with this sd. The Jacobian makes it exact.
    vector[N_agent] posterior_scale =
        inv_sqrt(agent_information[1, 1] + inv_square(sd_agent__bias));
    r_agent[:, 1] = posterior_scale .* (posterior_scale .* pull + z_agent[1]);
    log_jacobian_agent = sum(log(posterior_scale));
  }
}
model {
  vector[N_agent] bias_by_agent = bias + r_agent[:, 1];

  // Priors
  bias ~ normal(0, 1);
  sd_agent__bias ~ normal(0, 0.5);

  // Group effects
  target += normal_lupdf(r_agent[:, 1] | 0, sd_agent__bias);
  target += log_jacobian_agent;

  // Likelihood
  choice_sum ~ binomial_logit(trials, bias_by_agent[agent]);
}
