// Written by stangen for the model:
//
//   # An agent in matching pennies remembers its opponent's choices, with no pooling.
//   # Each agent has an unrelated bias and beta.
//   # Columns: agent, trial, choice (0 or 1), other (the opponent's choice).
//   choice ~ bias + beta*logit(memory)
//   bias, beta ~ 0 + factor(agent)
//   sequence trial | agent
//   state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
//   b_* ~ normal(0, 1)
//
// Optimized for speed: precomputed data, vectorized states.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

data {
  int<lower=1> N;                            // rows
  int<lower=1> K_bias_agent;                 // columns of agent
  int<lower=1> K_beta_agent;                 // columns of agent
  array[N] int<lower=0, upper=1> choice;     // the outcome
  int<lower=1> N_steps;                      // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;  // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;    // where each position starts among them
  array[N_steps] int<lower=1> step_count;    // how many sequences reach it
  array[N] int<lower=1> memory_source;       // where each row finds memory in memory_history
  vector[N] other;                           // column of the data
  vector[N] position;                        // position()
  array[N] int<lower=1, upper=K_bias_agent> bias_agent_level;  // each row's level of agent
  array[N] int<lower=1, upper=K_beta_agent> beta_agent_level;  // each row's level of agent
}
transformed data {
  vector[N] memory;  // memory, before each row's events
  // Every value of memory: each row's update, and at the end its start.
  vector[N + 1] memory_history = rep_vector(0.5, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    memory[now] = memory_history[memory_source[now]];
    memory_history[now] =
        fmin(fmax(memory[now] + (other[now] - memory[now]) ./ position[now], 0.01), 0.99);
  }
  vector[N] logit_memory = logit(memory);
}
parameters {
  vector[K_bias_agent] b_bias_agent;  // effects of agent on bias
  vector[K_beta_agent] b_beta_agent;  // effects of agent on beta
}
model {
  vector[N] bias_agent_effect = b_bias_agent[bias_agent_level];
  vector[N] beta_agent_effect = b_beta_agent[beta_agent_level];
  vector[N] logit_mu = bias_agent_effect + beta_agent_effect .* logit_memory;

  // Priors
  b_bias_agent ~ normal(0, 1);
  b_beta_agent ~ normal(0, 1);

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
