// Written by stangen for the model:
//
//   # Rescorla-Wagner learning, with a bonus kappa for repeating the last choice.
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
  int<lower=1> N;                            // rows
  array[N] int<lower=1> choice;              // the outcome
  int<lower=1> N_subject;                    // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_steps;                      // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;  // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;    // where each position starts among them
  array[N_steps] int<lower=1> step_count;    // how many sequences reach it
  int<lower=1> K_choice;                     // levels of choice
  array[N] int<lower=1> last_choice_source;  // where each row finds last[choice] in last_history
  // where each row leaves the other levels in last_history
  array[K_choice, N] int<lower=1> last_others;
  array[K_choice, N] int<lower=1> last_source;  // where each row finds last in last_history
  array[N] int<lower=1> q_choice_source;        // where each row finds q[choice] in q_history
  vector[N] reward;                             // column of the data
  array[K_choice, N] int<lower=1> q_source;     // where each row finds q in q_history
}
transformed data {
  vector[N] last_choice;  // last[choice], before each row's events
  // Every value of last: each row's update, then its other levels' updates, and at the end its
  // start.
  vector[(K_choice + 1) * N + 1] last_history = rep_vector(0, (K_choice + 1) * N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    last_choice[now] = last_history[last_choice_source[now]];
    for (k in 1:K_choice) {
      last_history[last_others[k, now]] = rep_vector(0, size(now));
    }
    last_history[now] = rep_vector(1, size(now));
  }
  array[K_choice] vector[N] last;  // last, before each row's events
  for (k in 1:K_choice) {
    last[k] = last_history[last_source[k]];
  }
}
parameters {
  real logit_alpha;                 // population mean of alpha, on the logit scale
  real log_beta;                    // population mean of beta, on the log scale
  real kappa;                       // population mean of kappa
  real<lower=0> sd_subject__alpha;  // spread of alpha across subject
  real<lower=0> sd_subject__beta;   // spread of beta across subject
  real<lower=0> sd_subject__kappa;  // spread of kappa across subject
  matrix[3, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, beta, kappa.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__beta, sd_subject__kappa]', z_subject)';
}
model {
  vector[N] q_choice;  // q[choice], before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // Every value of q: each row's update, and at the end its start.
  vector[N + 1] q_history = rep_vector(0.5, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    q_choice[now] = q_history[q_choice_source[now]];
    q_history[now] = q_choice[now] + alpha[subject[now]] .* (reward[now] - q_choice[now]);
  }
  array[K_choice] vector[N] q;  // q, before each row's events
  for (k in 1:K_choice) {
    q[k] = q_history[q_source[k]];
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] kappa_by_subject = kappa + r_subject[:, 3];
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* q[k] + kappa_by_subject[subject] .* last[k];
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
