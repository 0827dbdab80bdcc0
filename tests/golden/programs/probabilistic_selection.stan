// Written by stangen for the model:
//
//   # Six symbols are learned in three pairs, then met in every pairing (Frank et al., 2004).
//   # This is the probabilistic selection task, with one learning rate for gains and one for losses.
//   # Columns: subject, trial, phase ("learning" or another), left and right (the symbols on offer,
//   # A to F), choice (one of those), reward (0 or 1).
//   choice ~ categorical(softmax(beta*q), among=c(left, right))
//   sequence trial | subject
//   state q[choice] = 0.5 -> q[choice] + ifelse(phase == "learning", rate*(reward - q[choice]), 0)
//   rate = ifelse(reward == 1, alpha_gain, alpha_loss)
//   logit(alpha_gain), logit(alpha_loss), log(beta) ~ 1 + (1 | subject)
//   log(beta) ~ normal(1, 1)
//   # The task; simulate it with fixed="phase". The transfer phase shows no reward, and needs none.
//   reward ~ bernoulli(chance[choice])
//   chance[choice] = c(A=0.8, B=0.2, C=0.7, D=0.3, E=0.6, F=0.4)
//
// With no data, taken as text columns: phase.
// With no data, taken as index columns: left and right.
// With no data, taken as grouping columns: subject.

functions {
  // Whole numbers as integers, by bisection, since not every engine has to_int().
  array[] int whole_numbers(vector x) {
    array[rows(x)] int found = rep_array(-1073741823, rows(x));
    for (n in 1:rows(x)) {
      int stride = 1073741824;
      while (stride > 0) {
        if (found[n] + stride <= x[n]) {
          found[n] += stride;
        }
        stride = stride %/% 2;
      }
    }
    return found;
  }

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
  int<lower=1> N;  // rows
  // choice, coded 1 for A, 2 for B, 3 for C, 4 for D, 5 for E, 6 for F
  array[N] int<lower=1, upper=6> choice;
  // left, coded 1 for A, 2 for B, 3 for C, 4 for D, 5 for E, 6 for F
  array[N] int<lower=1, upper=6> left;
  // right, coded 1 for A, 2 for B, 3 for C, 4 for D, 5 for E, 6 for F
  array[N] int<lower=1, upper=6> right;
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  array[N] int<lower=1> phase;                     // phase, with its levels numbered from 1
  int<lower=1> phase_learning;                     // the code of "learning" in phase
  vector[N] reward;                                // column of the data
}
transformed data {
  vector[N] choice_real = to_vector(choice);
  vector[N] left_real = to_vector(left);
  vector[N] right_real = to_vector(right);
  vector[N] chosen_offer;
  for (n in 1:N) {
    chosen_offer[n] =
        choice_real[n] == left_real[n] ? 1 : (choice_real[n] == right_real[n] ? 2 : 0);
  }
  array[N] int choice_offer = whole_numbers(chosen_offer);  // which of the offers was chosen
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_choice = 6;           // levels of choice
  int K_choice_on_offer = 2;  // levels of choice on offer
}
parameters {
  real logit_alpha_gain;                 // population mean of alpha_gain, on the logit scale
  real logit_alpha_loss;                 // population mean of alpha_loss, on the logit scale
  real log_beta;                         // population mean of beta, on the log scale
  real<lower=0> sd_subject__alpha_gain;  // spread of logit(alpha_gain) across subject
  real<lower=0> sd_subject__alpha_loss;  // spread of logit(alpha_loss) across subject
  real<lower=0> sd_subject__beta;        // spread of log(beta) across subject
  matrix[3, N_subject] z_subject;        // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha_gain, alpha_loss, beta.
  matrix[N_subject, 3] r_subject = diag_pre_multiply([sd_subject__alpha_gain,
      sd_subject__alpha_loss, sd_subject__beta]', z_subject)';
}
model {
  vector[N] q_left_before;   // q[left] before each row's events
  vector[N] q_right_before;  // q[right] before each row's events
  vector[N_subject] logit_alpha_gain_by_subject = logit_alpha_gain + r_subject[:, 1];
  vector[N_subject] alpha_gain = inv_logit(logit_alpha_gain_by_subject);
  vector[N_subject] logit_alpha_loss_by_subject = logit_alpha_loss + r_subject[:, 2];
  vector[N_subject] alpha_loss = inv_logit(logit_alpha_loss_by_subject);
  vector[N] rate;
  for (n in 1:N) {
    rate[n] = reward[n] == 1 ? alpha_gain[subject[n]] : alpha_loss[subject[n]];
  }
  vector[K_choice] q = rep_vector(0.5, K_choice);  // the state, for each choice (A, B, C, D, E, F)
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_vector(0.5, K_choice);
    }
    q_left_before[t] = q[left[t]];
    q_right_before[t] = q[right[t]];
    q[choice[t]] =
        q[choice[t]] + (phase[t] == phase_learning ? rate[t] * (reward[t] - q[choice[t]]) : 0);
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 3];
  vector[N_subject] beta = exp(log_beta_by_subject);
  array[K_choice_on_offer] vector[N] q_on_offer;  // one for each level
  q_on_offer[1] = q_left_before;
  q_on_offer[2] = q_right_before;
  array[K_choice_on_offer] vector[N] logit_mu;
  for (k in 1:K_choice_on_offer) {
    logit_mu[k] = beta[subject] .* q_on_offer[k];
  }

  // Priors
  log_beta ~ normal(1, 1);

  // Default priors
  logit_alpha_gain ~ normal(0, 1.5);
  logit_alpha_loss ~ normal(0, 1.5);
  sd_subject__alpha_gain ~ normal(0, 1);
  sd_subject__alpha_loss ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(choice_offer, logit_mu));
}
