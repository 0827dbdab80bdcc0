// Written by stangen for the model:
//
//   # Go/no-go learning: q values each action for each cue, and the cue's own value v urges to go.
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
// With no data, taken as numeric columns: cue, should_go and valence.
// With no data, taken as grouping columns: subject.

data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> go;               // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_steps;                            // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;        // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;          // where each position starts among them
  array[N_steps] int<lower=1> step_count;          // how many sequences reach it
  array[N] int<lower=1> q_cue_go_source;           // where each row finds q[cue, go] in q_history
  array[N] int<lower=1> v_cue_source;              // where each row finds v[cue] in v_history
  vector[N] success;                               // column of the data
  vector[N] valence;                               // column of the data
  array[N] int<lower=1> q_cue_1_source;            // where each row finds q[cue, 1] in q_history
  array[N] int<lower=1> q_cue_0_source;            // where each row finds q[cue, 0] in q_history
}
transformed data {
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
  real<lower=0> sd_subject__alpha;   // spread of alpha across subject
  real<lower=0> sd_subject__beta;    // spread of beta across subject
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
  vector[N] q_cue_go;  // q[cue, go], before each row's events
  vector[N] v_cue;     // v[cue], before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // Every value of q: each row's update, and at the end its start.
  vector[N + 1] q_history = rep_vector(0, N + 1);
  // Every value of v: each row's update, and at the end its start.
  vector[N + 1] v_history = rep_vector(0, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    q_cue_go[now] = q_history[q_cue_go_source[now]];
    v_cue[now] = v_history[v_cue_source[now]];
    q_history[now] = q_cue_go[now] + alpha[subject[now]] .* (payoff[now] - q_cue_go[now]);
    v_history[now] = v_cue[now] + alpha[subject[now]] .* (payoff[now] - v_cue[now]);
  }
  vector[N] q_cue_1 = q_history[q_cue_1_source];  // q[cue, 1], before each row's events
  vector[N] q_cue_0 = q_history[q_cue_0_source];  // q[cue, 0], before each row's events
  vector[N_subject] bias_by_subject = bias + r_subject[:, 3];
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] pavlov_by_subject = pavlov + r_subject[:, 4];
  vector[N] logit_mu = bias_by_subject[subject] + beta[subject] .* (q_cue_1 - q_cue_0)
      + pavlov_by_subject[subject] .* v_cue;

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
