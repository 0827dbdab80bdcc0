// Written by stangen for the model:
//
//   # An agent in matching pennies remembers its opponent's choices, but sometimes flips a coin.
//   # It does so on a share `noise` of its trials.
//   # Columns: agent, trial, choice (0 or 1), other (the opponent's choice).
//   choice ~ bernoulli(noise/2 + (1 - noise) * inv_logit(bias + beta*logit(memory)))
//   bias, beta ~ 1 + (1|p|agent)
//   sequence trial | agent
//   state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
//   bias, beta ~ normal(0, 1);  logit(noise) ~ normal(-2, 1);  sd_* ~ normal(0, 0.3)
//
// With no data, taken as numeric columns: other.
// With no data, taken as grouping columns: agent.

functions {
  // The rows, sequence by sequence, and within each from its first trial to its last.
  array[] int in_trial_order(array[] int sequence, vector trial) {
    int N = rows(trial);
    array[N] int by_trial = sort_indices_asc(trial);
    vector[N] place = to_vector(sequence[by_trial]) * N + linspaced_vector(N, 1, N);
    return by_trial[sort_indices_asc(place)];
  }

  // Each row's place in its sequence, from 1. `in_order` lists the rows sequence by sequence.
  vector places_in_sequence(array[] int sequence, array[] int in_order) {
    vector[size(sequence)] place = rep_vector(1, size(sequence));
    for (i in 2:size(sequence)) {
      if (sequence[in_order[i]] == sequence[in_order[i - 1]]) {
        place[in_order[i]] = place[in_order[i - 1]] + 1;
      }
    }
    return place;
  }
}
data {
  int<lower=1> N;                              // rows
  array[N] int<lower=0, upper=1> choice;       // the outcome
  int<lower=1> N_agent;                        // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
  vector[N] trial;                             // puts each sequence's rows in order
  vector[N] other;                             // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(agent, trial);
  vector[N] position = places_in_sequence(agent, trial_order);
  vector[N] memory_before;  // memory before each row's events
  real memory = 0.5;        // the state
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      memory = 0.5;
    }
    memory_before[t] = memory;
    memory = fmin(fmax(memory + (other[t] - memory) / position[t], 0.01), 0.99);
  }
  vector[N] logit_memory = logit(memory_before);
}
parameters {
  real bias;                        // population mean of bias
  real beta;                        // population mean of beta
  real logit_noise;                 // noise, shared by all rows, on the logit scale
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
  real noise = inv_logit(logit_noise);
  vector[N_agent] bias_by_agent = bias + r_agent[:, 1];
  vector[N_agent] beta_by_agent = beta + r_agent[:, 2];
  vector[N] mu = noise / 2
      + (1 - noise) * inv_logit(bias_by_agent[agent] + beta_by_agent[agent] .* logit_memory);

  // Priors
  bias ~ normal(0, 1);
  beta ~ normal(0, 1);
  logit_noise ~ normal(-2, 1);
  sd_agent__bias ~ normal(0, 0.3);
  sd_agent__beta ~ normal(0, 0.3);

  // Default priors
  L_agent ~ lkj_corr_cholesky(2);

  // Group effects
  to_vector(z_agent) ~ std_normal();  // non-centered: r_agent's rows are multivariate normal

  // Likelihood
  choice ~ bernoulli(mu);
}
generated quantities {
  matrix[2, 2] cor_agent = multiply_lower_tri_self_transpose(L_agent);  // correlations
}
