// Written by stangen for the model:
//
//   # A Kalman filter tracks each arm's mean m and variance v, and phi rewards exploring.
//   # Payoff noise has variance 1, and `drift` is the variance that the learner adds on each trial.
//   # Columns: subject, trial, choice (1 or 2), payoff_1 and payoff_2 (what each arm would pay).
//   choice ~ categorical(softmax(beta*m + phi*sqrt(v)))
//   sequence trial | subject
//   reward = ifelse(choice == 1, payoff_1, payoff_2)
//   gain = v[choice] / (v[choice] + 1)
//   state m[choice] = 0 -> m[choice] + gain*(reward - m[choice])
//   state v[choice] = 4 -> (1 - gain)*v[choice] + drift else v + drift
//   log(beta), phi ~ 1 + (1|subject)
//   log(beta), phi ~ normal(0, 1);  log(drift) ~ normal(-2, 1);  sd_* ~ normal(0, 0.5)
//
// With no data, taken as numeric columns: payoff_1 and payoff_2.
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
  array[N] int<lower=1> m_choice_source;     // where each row finds m[choice] in m_history
  array[N] int<lower=1> v_choice_source;     // where each row finds v[choice] in v_history
  array[K_choice, N] int<lower=1> v_source;  // where each row finds v in v_history
  vector[N] payoff_1;                        // column of the data
  vector[N] payoff_2;                        // column of the data
  array[K_choice, N] int<lower=1> v_others;  // where each row leaves the other levels in v_history
  array[K_choice, N] int<lower=1> m_source;  // where each row finds m in m_history
}
transformed data {
  vector[N] choice_real = to_vector(choice);
  vector[N] reward;
  for (n in 1:N) {
    reward[n] = choice_real[n] == 1 ? payoff_1[n] : payoff_2[n];
  }
}
parameters {
  real log_beta;                   // population mean of beta, on the log scale
  real phi;                        // population mean of phi
  real log_drift;                  // drift, shared by all rows, on the log scale
  real<lower=0> sd_subject__beta;  // spread of beta across subject
  real<lower=0> sd_subject__phi;   // spread of phi across subject
  matrix[2, N_subject] z_subject;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: beta, phi.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__beta, sd_subject__phi]', z_subject)';
}
model {
  vector[N] m_choice;           // m[choice], before each row's events
  vector[N] v_choice;           // v[choice], before each row's events
  array[K_choice] vector[N] v;  // v, before each row's events
  vector[N] gain;
  real drift = exp(log_drift);
  // Every value of m: each row's update, and at the end its start.
  vector[N + 1] m_history = rep_vector(0, N + 1);
  // Every value of v: each row's update, then its other levels' updates, and at the end its start.
  vector[(K_choice + 1) * N + 1] v_history = rep_vector(4, (K_choice + 1) * N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    m_choice[now] = m_history[m_choice_source[now]];
    v_choice[now] = v_history[v_choice_source[now]];
    for (k in 1:K_choice) {
      v[k, now] = v_history[v_source[k, now]];
    }
    gain[now] = v_choice[now] ./ (v_choice[now] + 1);
    m_history[now] = m_choice[now] + gain[now] .* (reward[now] - m_choice[now]);
    for (k in 1:K_choice) {
      v_history[v_others[k, now]] = v[k, now] + drift;
    }
    v_history[now] = (1 - gain[now]) .* v_choice[now] + drift;
  }
  array[K_choice] vector[N] m;  // m, before each row's events
  for (k in 1:K_choice) {
    m[k] = m_history[m_source[k]];
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 1];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] phi_by_subject = phi + r_subject[:, 2];
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* m[k] + phi_by_subject[subject] .* sqrt(v[k]);
  }

  // Priors
  log_beta ~ normal(0, 1);
  phi ~ normal(0, 1);
  log_drift ~ normal(-2, 1);
  sd_subject__beta ~ normal(0, 0.5);
  sd_subject__phi ~ normal(0, 0.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(choice, logit_mu));
}
