// Written by stangen for the model:
//
//   # A learner mixes model-based and model-free values in the two-step task (Daw et al., 2011).
//   # w is the weight of planning in the first choice.
//   # Columns: subject, trial, first, stage and second (each 1 or 2), reward (0 or 1),
//   # p_11 to p_22 (the chance of a reward, for each stage and second choice).
//   first ~ categorical(softmax(beta*(w*planned + (1 - w)*q1)))
//   second ~ categorical(softmax(beta*q2[stage]))
//   planned[first] = c(0.7*max(q2[1]) + 0.3*max(q2[2]), 0.3*max(q2[1]) + 0.7*max(q2[2]))
//   sequence trial | subject
//   state q1[first] = 0.5 -> q1[first] + alpha*(reward - q1[first])
//   state q2[stage, second] = 0.5 -> q2[stage, second] + alpha*(reward - q2[stage, second])
//   logit(alpha), logit(w), log(beta) ~ 1 + (1 | subject)
//   log(beta) ~ normal(1, 1)
//   # The task: transitions are common 70% of the time, and four reward probabilities drift.
//   stage ~ categorical(common, 1 - common);  common = ifelse(first == 1, 0.7, 0.3)
//   reward ~ bernoulli(ifelse(stage == 1, near[second], far[second]))
//   near[second] = c(p_11, p_12);  far[second] = c(p_21, p_22)
//
// With no data, taken as numeric columns: p_11, p_12, p_21 and p_22.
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

  // Each value's place among the levels, counted from `first`.
  array[] int codes_among(vector x, vector levels, int first) {
    array[rows(x)] int codes = rep_array(first - 1, rows(x));
    for (n in 1:rows(x)) {
      for (k in 1:rows(levels)) {
        if (x[n] == levels[k]) {
          codes[n] = first + k - 1;
        }
      }
      if (codes[n] < first) {
        reject("The value ", x[n], " is none of the levels ", levels, ".");
      }
    }
    return codes;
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
  array[N] int<lower=1, upper=2> first;            // the outcome
  array[N] int<lower=1, upper=2> second;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  int<lower=1> K_stage;                            // levels of stage
  vector[K_stage] stage_levels;                    // each level of stage, once
  vector[N] stage;                                 // column of the data
  vector[N] reward;                                // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_second = 2;  // levels of second
  int K_first = 2;   // levels of first
  int place_of_stage_1 = codes_among([1]', stage_levels, 1)[1];
  int place_of_stage_2 = codes_among([2]', stage_levels, 1)[1];
  array[N] int place_of_stage = codes_among(stage, stage_levels, 1);
}
parameters {
  real logit_alpha;                 // population mean of alpha, on the logit scale
  real logit_w;                     // population mean of w, on the logit scale
  real log_beta;                    // population mean of beta, on the log scale
  real<lower=0> sd_subject__alpha;  // spread of logit(alpha) across subject
  real<lower=0> sd_subject__w;      // spread of logit(w) across subject
  real<lower=0> sd_subject__beta;   // spread of log(beta) across subject
  matrix[3, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, w, beta.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__w, sd_subject__beta]', z_subject)';
}
model {
  array[K_second] vector[N] q2_1_before;      // q2[1] before each row's events
  array[K_second] vector[N] q2_2_before;      // q2[2] before each row's events
  array[K_first] vector[N] q1_before;         // q1 before each row's events
  array[K_second] vector[N] q2_stage_before;  // q2[stage] before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // the state, for each stage and second (1, 2)
  matrix[K_stage, K_second] q2 = rep_matrix(0.5, K_stage, K_second);
  vector[K_first] q1 = rep_vector(0.5, K_first);  // the state, for each first (1, 2)
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q2 = rep_matrix(0.5, K_stage, K_second);
      q1 = rep_vector(0.5, K_first);
    }
    for (k in 1:K_second) {
      q2_1_before[k, t] = q2[place_of_stage_1, k];
    }
    for (k in 1:K_second) {
      q2_2_before[k, t] = q2[place_of_stage_2, k];
    }
    for (k in 1:K_first) {
      q1_before[k, t] = q1[k];
    }
    for (k in 1:K_second) {
      q2_stage_before[k, t] = q2[place_of_stage[t], k];
    }
    q2[place_of_stage[t], second[t]] = q2[place_of_stage[t], second[t]]
        + alpha[subject[t]] * (reward[t] - q2[place_of_stage[t], second[t]]);
    q1[first[t]] = q1[first[t]] + alpha[subject[t]] * (reward[t] - q1[first[t]]);
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 3];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] logit_w_by_subject = logit_w + r_subject[:, 2];
  vector[N_subject] w = inv_logit(logit_w_by_subject);
  vector[N] max_q2_1 = q2_1_before[1];  // max(q2[1])
  for (k in 2:K_second) {
    max_q2_1 = fmax(max_q2_1, q2_1_before[k]);
  }
  vector[N] max_q2_2 = q2_2_before[1];  // max(q2[2])
  for (k in 2:K_second) {
    max_q2_2 = fmax(max_q2_2, q2_2_before[k]);
  }
  array[K_first] vector[N] planned;  // one for each level
  planned[1] = 0.7 * max_q2_1 + 0.3 * max_q2_2;
  planned[2] = 0.3 * max_q2_1 + 0.7 * max_q2_2;
  array[K_first] vector[N] logit_mu_first;
  for (k in 1:K_first) {
    logit_mu_first[k] =
        beta[subject] .* (w[subject] .* planned[k] + (1 - w)[subject] .* q1_before[k]);
  }
  array[K_second] vector[N] logit_mu_second;
  for (k in 1:K_second) {
    logit_mu_second[k] = beta[subject] .* q2_stage_before[k];
  }

  // Priors
  log_beta ~ normal(1, 1);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  logit_w ~ normal(0, 1.5);
  sd_subject__alpha ~ normal(0, 1);
  sd_subject__w ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(first, logit_mu_first));
  target += sum(categorical_log_density(second, logit_mu_second));
}
