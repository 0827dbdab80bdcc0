// Written by stangen for the model:
//
//   # The memory agent, with one bias and one beta for all agents.
//   # Columns: agent, trial, choice (0 or 1), other (the opponent's choice).
//   choice ~ bias + beta*logit(memory)
//   sequence trial | agent
//   state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
//   bias, beta ~ normal(0, 1)
//
// With no data, taken as numeric columns: other.
// With no values of 'choice' to look at, its family is taken to be bernoulli. To choose: choice |
// FAMILY ~ ...

data {
  int<lower=1> N;                            // rows
  array[N] int<lower=0, upper=1> choice;     // the outcome
  int<lower=1> N_steps;                      // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;  // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;    // where each position starts among them
  array[N_steps] int<lower=1> step_count;    // how many sequences reach it
  array[N] int<lower=1> memory_source;       // where each row finds memory in memory_history
  vector[N] other;                           // column of the data
  vector[N] position;                        // position()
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
  real bias;  // bias, shared by all rows
  real beta;  // beta, shared by all rows
}
model {
  vector[N] logit_mu = bias + beta * logit_memory;

  // Priors
  bias ~ normal(0, 1);
  beta ~ normal(0, 1);

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
