// Written by stangen for the model:
//
//   # A learner sees every option's payoff, and also learns from those that it passed over.
//   # It learns at the rate alpha from the chosen option, and at eta from the others.
//   # Columns: subject, trial, choice (1, 2 or 3), payoff_1 to payoff_3 (what each option would pay).
//   choice ~ categorical(softmax(beta*q + bonus))
//   payoff[choice] = c(payoff_1, payoff_2, payoff_3)
//   sequence trial | subject
//   state q[choice] = 0 -> q[choice] + alpha*(payoff[choice] - q[choice]) else q + eta*(payoff - q)
//   logit(alpha), logit(eta), log(beta) ~ 1 + (1 | subject)
//   log(beta) ~ normal(0, 1)
//   # A liking for each option, relative to the first.
//   bonus[choice] ~ normal(0, 1);  bonus[1] ~ constant(0)
//
// With no data, taken as numeric columns: payoff_1, payoff_2 and payoff_3.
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
  array[N] int<lower=1, upper=3> choice;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  vector[N] payoff_1;                              // column of the data
  vector[N] payoff_2;                              // column of the data
  vector[N] payoff_3;                              // column of the data
}
transformed data {
  real bonus_1 = 0;  // bonus[1], shared by all rows, fixed by its prior
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_choice = 3;                  // levels of choice
  array[K_choice] vector[N] payoff;  // one for each level
  payoff[1] = payoff_1;
  payoff[2] = payoff_2;
  payoff[3] = payoff_3;
  vector[N] payoff_of_choice;  // payoff[choice]
  for (n in 1:N) {
    payoff_of_choice[n] = payoff[choice[n], n];
  }
}
parameters {
  real logit_alpha;                 // population mean of alpha, on the logit scale
  real logit_eta;                   // population mean of eta, on the logit scale
  real log_beta;                    // population mean of beta, on the log scale
  real bonus_2;                     // bonus[2], shared by all rows
  real bonus_3;                     // bonus[3], shared by all rows
  real<lower=0> sd_subject__alpha;  // spread of logit(alpha) across subject
  real<lower=0> sd_subject__eta;    // spread of logit(eta) across subject
  real<lower=0> sd_subject__beta;   // spread of log(beta) across subject
  matrix[3, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, eta, beta.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__eta, sd_subject__beta]', z_subject)';
}
model {
  array[K_choice] vector[N] q_before;  // q before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  vector[N_subject] logit_eta_by_subject = logit_eta + r_subject[:, 2];
  vector[N_subject] eta = inv_logit(logit_eta_by_subject);
  vector[K_choice] q = rep_vector(0, K_choice);  // the state, for each choice (1, 2, 3)
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_vector(0, K_choice);
    }
    for (k in 1:K_choice) {
      q_before[k, t] = q[k];
    }
    vector[K_choice] q_next = q;
    for (k in 1:K_choice) {
      q_next[k] = q[k] + eta[subject[t]] * (payoff[k, t] - q[k]);
    }
    q_next[choice[t]] = q[choice[t]] + alpha[subject[t]] * (payoff_of_choice[t] - q[choice[t]]);
    q = q_next;
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 3];
  vector[N_subject] beta = exp(log_beta_by_subject);
  array[K_choice] vector[N] bonus;  // one for each level
  bonus[1] = rep_vector(bonus_1, N);
  bonus[2] = rep_vector(bonus_2, N);
  bonus[3] = rep_vector(bonus_3, N);
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* q_before[k] + bonus[k];
  }

  // Priors
  log_beta ~ normal(0, 1);
  bonus_2 ~ normal(0, 1);
  bonus_3 ~ normal(0, 1);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  logit_eta ~ normal(0, 1.5);
  sd_subject__alpha ~ normal(0, 1);
  sd_subject__eta ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(choice, logit_mu));
}
