// Written by stangen for the model:
//
//   # An agent in matching pennies remembers its opponent's choices, with complete pooling.
//   # All agents share one bias and one beta.
//   # Columns: agent, trial, choice (0 or 1), other (the opponent's choice).
//   choice ~ bias + beta*logit(memory)
//   sequence trial | agent
//   state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
//   bias, beta ~ normal(0, 1)
//
// With no data, taken as numeric columns: other.
// With no values of 'choice' to look at, its family is taken to be bernoulli. To choose: choice |
// FAMILY ~ ...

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
  int<lower=1> N;                         // rows
  array[N] int<lower=0, upper=1> choice;  // the outcome
  array[N] int<lower=1> agent;            // each row's agent, numbered from 1
  vector[N] trial;                        // puts each sequence's rows in order
  vector[N] other;                        // column of the data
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
