// Written by stangen for the model:
//
//   # A Pavlovian bias pulls on learning to go or to hold back (Guitart-Masip et al., 2012).
//   # q values each action for each cue, and the cue's own value v urges to go.
//   # Columns: subject, trial, cue, go (0 or 1), should_go (0 or 1), valence (1 if the cue can win,
//   # -1 if it can lose), success (1 for the better of the cue's two payoffs).
//   # Simulate with fixed="valence".
//   go | bernoulli ~ bias + beta*(q[cue, 1] - q[cue, 0]) + pavlov*v[cue]
//   sequence trial | subject
//   payoff = success - (valence < 0)
//   state q[cue, go] = 0 -> q[cue, go] + alpha*(payoff - q[cue, go])
//   state v[cue] = 0 -> v[cue] + alpha*(payoff - v[cue])
//   logit(alpha), log(beta), bias, pavlov ~ 1 + (1|subject)
//   log(beta) ~ normal(1, 1);  bias, pavlov ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//   success ~ bernoulli(ifelse(go == should_go, 0.8, 0.2))  # the task: simulated, never scored
//
// With no data, taken as numeric columns: should_go and valence.
// With no data, taken as index columns: cue.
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
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> go;               // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  int<lower=1> K_cue;                              // levels of cue
  array[N] int<lower=1> cue;                       // cue, with its levels numbered from 1
  vector[N] success;                               // column of the data
  vector[N] valence;                               // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_go = 2;  // levels of go
  vector[N] valence_below_0;
  for (n in 1:N) {
    valence_below_0[n] = valence[n] < 0;
  }
  vector[N] payoff = success - valence_below_0;
}
parameters {
  real logit_alpha;                  // population mean of alpha, on the logit scale
  real log_beta;                     // population mean of beta, on the log scale
  real bias;                         // population mean of bias
  real pavlov;                       // population mean of pavlov
  real<lower=0> sd_subject__alpha;   // spread of logit(alpha) across subject
  real<lower=0> sd_subject__beta;    // spread of log(beta) across subject
  real<lower=0> sd_subject__bias;    // spread of bias across subject
  real<lower=0> sd_subject__pavlov;  // spread of pavlov across subject
  matrix[4, N_subject] z_subject;    // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, beta, bias, pavlov.
  matrix[N_subject, 4] r_subject = diag_pre_multiply([sd_subject__alpha, sd_subject__beta,
      sd_subject__bias, sd_subject__pavlov]', z_subject)';
}
model {
  vector[N] q_cue_1_before;  // q[cue, 1] before each row's events
  vector[N] q_cue_0_before;  // q[cue, 0] before each row's events
  vector[N] v_cue_before;    // v[cue] before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  matrix[K_cue, K_go] q = rep_matrix(0, K_cue, K_go);  // the state, for each cue and go (0, 1)
  vector[K_cue] v = rep_vector(0, K_cue);              // the state, for each cue
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_matrix(0, K_cue, K_go);
      v = rep_vector(0, K_cue);
    }
    q_cue_1_before[t] = q[cue[t], 2];
    q_cue_0_before[t] = q[cue[t], 1];
    v_cue_before[t] = v[cue[t]];
    q[cue[t], go[t] + 1] =
        q[cue[t], go[t] + 1] + alpha[subject[t]] * (payoff[t] - q[cue[t], go[t] + 1]);
    v[cue[t]] = v[cue[t]] + alpha[subject[t]] * (payoff[t] - v[cue[t]]);
  }
  vector[N_subject] bias_by_subject = bias + r_subject[:, 3];
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] pavlov_by_subject = pavlov + r_subject[:, 4];
  vector[N] logit_mu = bias_by_subject[subject]
      + beta[subject] .* (q_cue_1_before - q_cue_0_before)
      + pavlov_by_subject[subject] .* v_cue_before;

  // Priors
  log_beta ~ normal(1, 1);
  bias ~ normal(0, 1);
  pavlov ~ normal(0, 1);
  sd_subject__alpha ~ normal(0, 0.5);
  sd_subject__beta ~ normal(0, 0.5);
  sd_subject__bias ~ normal(0, 0.5);
  sd_subject__pavlov ~ normal(0, 0.5);

  // Default priors
  logit_alpha ~ normal(0, 1.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  go ~ bernoulli_logit(logit_mu);
}
