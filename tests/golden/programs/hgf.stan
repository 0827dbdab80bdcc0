// Written by stangen for the model:
//
//   # A hierarchical Gaussian filter learns a tendency and its volatility (Mathys et al., 2011).
//   # The tendency has mean m2 and variance v2, and the volatility m3 and v3.
//   # Columns: subject, trial, outcome (0 or 1), choice (the prediction, 0 or 1).
//   choice ~ bernoulli(inv_logit(zeta*m2))
//   sequence trial | subject
//   posterior(variance, information) = 1 / (1/variance + information)
//   belief = inv_logit(m2);  drift = exp(m3 + omega);  share = drift / (v2 + drift)
//   v2_new = posterior(v2 + drift, belief*(1 - belief));  step = v2_new*(outcome - belief)
//   surprise = (v2_new + step^2) / (v2 + drift) - 1
//   v3_new = posterior(v3 + 0.01, share*(share + (2*share - 1)*surprise)/2)
//   state m2 = 0 -> m2 + step;  state m3 = 0 -> m3 + v3_new*share*surprise/2
//   state v2 = 1 -> v2_new;  state v3 = 0.5 -> v3_new
//   omega, log(zeta) ~ 1 + (1|subject)
//   omega ~ normal(-3, 1);  log(zeta) ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: outcome.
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
  array[N] int<lower=0, upper=1> choice;           // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  vector[N] outcome;                               // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
}
parameters {
  real omega;                       // population mean of omega
  real log_zeta;                    // population mean of zeta, on the log scale
  real<lower=0> sd_subject__omega;  // spread of omega across subject
  real<lower=0> sd_subject__zeta;   // spread of log(zeta) across subject
  matrix[2, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: omega, zeta.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__omega, sd_subject__zeta]', z_subject)';
}
model {
  vector[N] m2_before;  // m2 before each row's events
  vector[N_subject] omega_by_subject = omega + r_subject[:, 1];
  real m2 = 0;    // the state
  real v2 = 1;    // the state
  real m3 = 0;    // the state
  real v3 = 0.5;  // the state
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      m2 = 0;
      v2 = 1;
      m3 = 0;
      v3 = 0.5;
    }
    m2_before[t] = m2;
    real drift = exp(m3 + omega_by_subject[subject[t]]);
    real belief = inv_logit(m2);
    real v2_new = 1 / (1 / (v2 + drift) + belief * (1 - belief));
    real step = v2_new * (outcome[t] - belief);
    real share = drift / (v2 + drift);
    real surprise = (v2_new + square(step)) / (v2 + drift) - 1;
    real v3_new = 1 / (1 / (v3 + 0.01) + share * (share + (2 * share - 1) * surprise) / 2);
    m2 = m2 + step;
    v2 = v2_new;
    m3 = m3 + v3_new * share * surprise / 2;
    v3 = v3_new;
  }
  vector[N_subject] log_zeta_by_subject = log_zeta + r_subject[:, 2];
  vector[N_subject] zeta = exp(log_zeta_by_subject);
  vector[N] logit_mu = zeta[subject] .* m2_before;

  // Priors
  omega ~ normal(-3, 1);
  log_zeta ~ normal(0, 1);
  sd_subject__omega ~ normal(0, 0.5);
  sd_subject__zeta ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  choice ~ bernoulli_logit(logit_mu);
}
