// Written by stangen for the model:
//
//   # A bandit learner tends to repeat its last choice, whatever it paid.
//   # kappa is the bonus for repeating.
//   # Columns: subject, trial, choice (the arm: 1, 2, ...), reward (0 or 1).
//   choice ~ categorical(softmax(beta*q + kappa*last))
//   sequence trial | subject
//   state q[choice] = 0.5 -> q[choice] + alpha*(reward - q[choice])
//   state last[choice] = 0 -> 1 else 0
//   logit(alpha), log(beta), kappa ~ 1 + (1|subject)
//   log(beta) ~ normal(1, 1);  kappa ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//   reward ~ bernoulli(ifelse(choice == 1, 0.7, 0.3))  # the task: simulated, never scored
//
// With no data, taken as grouping columns: subject.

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

  // Each row's log_sum_exp, from one vector for each level.
  vector log_sum_of_levels(array[] vector values) {
    vector[rows(values[1])] total = values[1];
    for (k in 2:size(values)) {
      total = log_sum_exp(total, values[k]);
    }
    return total;
  }

  // Each row's value at its own level, from one vector for each level.
  vector at_own_level(array[] vector values, array[] int level) {
    vector[size(level)] chosen;
    for (n in 1:size(level)) {
      chosen[n] = values[level[n], n];
    }
    return chosen;
  }

  // Each row's log likelihood under the categorical family.
  vector categorical_log_density(array[] int y, array[] vector logit_mu) {
    int N = size(y);
    vector[N] log_total = log_sum_of_levels(logit_mu);
    return at_own_level(logit_mu, y) - log_total;
  }
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=1> choice;                    // the outcome, with its levels numbered from 1
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  int<lower=1> K_choice;                           // levels of choice
  vector[N] reward;                                // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  array[K_choice] vector[N] last_before;            // last before each row's events
  vector[K_choice] last = rep_vector(0, K_choice);  // the state, for each choice
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      last = rep_vector(0, K_choice);
    }
    for (k in 1:K_choice) {
      last_before[k, t] = last[k];
    }
    for (k in 1:K_choice) {
      last[k] = 0;
    }
    last[choice[t]] = 1;
  }
}
parameters {
  real logit_alpha;                 // population mean of alpha, on the logit scale
  real log_beta;                    // population mean of beta, on the log scale
  real kappa;                       // population mean of kappa
  real<lower=0> sd_subject__alpha;  // spread of logit(alpha) across subject
  real<lower=0> sd_subject__beta;   // spread of log(beta) across subject
  real<lower=0> sd_subject__kappa;  // spread of kappa across subject
  matrix[3, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, beta, kappa.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__beta, sd_subject__kappa]', z_subject)';
}
model {
  array[K_choice] vector[N] q_before;  // q before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  vector[K_choice] q = rep_vector(0.5, K_choice);  // the state, for each choice
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_vector(0.5, K_choice);
    }
    for (k in 1:K_choice) {
      q_before[k, t] = q[k];
    }
    q[choice[t]] = q[choice[t]] + alpha[subject[t]] * (reward[t] - q[choice[t]]);
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] kappa_by_subject = kappa + r_subject[:, 3];
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* q_before[k] + kappa_by_subject[subject] .* last_before[k];
  }

  // Priors
  log_beta ~ normal(1, 1);
  kappa ~ normal(0, 1);
  sd_subject__alpha ~ normal(0, 0.5);
  sd_subject__beta ~ normal(0, 0.5);
  sd_subject__kappa ~ normal(0, 0.5);

  // Default priors
  logit_alpha ~ normal(0, 1.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(choice, logit_mu));
}
