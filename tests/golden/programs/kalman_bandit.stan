// Written by stangen for the model:
//
//   # A Kalman filter tracks drifting payoffs, with a bonus for exploring (Daw et al., 2006).
//   # Each arm has a mean m and a variance v, and phi is the bonus.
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
  int<lower=1> N;                  // rows
  array[N] int<lower=1> choice;    // the outcome, with its levels numbered from 1
  int<lower=1> N_subject;          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                 // puts each sequence's rows in order
  int<lower=1> K_choice;           // levels of choice
  vector[K_choice] choice_levels;  // the table's value of choice for each of its codes, ascending
  vector[N] payoff_1;              // column of the data
  vector[N] payoff_2;              // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  vector[N] choice_number = choice_levels[choice];
  vector[N] reward;
  for (n in 1:N) {
    reward[n] = choice_number[n] == 1 ? payoff_1[n] : payoff_2[n];
  }
}
parameters {
  real log_beta;                   // population mean of beta, on the log scale
  real phi;                        // population mean of phi
  real log_drift;                  // drift, shared by all rows, on the log scale
  real<lower=0> sd_subject__beta;  // spread of log(beta) across subject
  real<lower=0> sd_subject__phi;   // spread of phi across subject
  matrix[2, N_subject] z_subject;  // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: beta, phi.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__beta, sd_subject__phi]', z_subject)';
}
model {
  array[K_choice] vector[N] m_before;  // m before each row's events
  array[K_choice] vector[N] v_before;  // v before each row's events
  real drift = exp(log_drift);
  vector[K_choice] m = rep_vector(0, K_choice);  // the state, for each choice
  vector[K_choice] v = rep_vector(4, K_choice);  // the state, for each choice
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      m = rep_vector(0, K_choice);
      v = rep_vector(4, K_choice);
    }
    for (k in 1:K_choice) {
      m_before[k, t] = m[k];
    }
    for (k in 1:K_choice) {
      v_before[k, t] = v[k];
    }
    real gain = v[choice[t]] / (v[choice[t]] + 1);
    m[choice[t]] = m[choice[t]] + gain * (reward[t] - m[choice[t]]);
    vector[K_choice] v_next = v;
    for (k in 1:K_choice) {
      v_next[k] = v[k] + drift;
    }
    v_next[choice[t]] = (1 - gain) * v[choice[t]] + drift;
    v = v_next;
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 1];
  vector[N_subject] beta = exp(log_beta_by_subject);
  vector[N_subject] phi_by_subject = phi + r_subject[:, 2];
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* m_before[k] + phi_by_subject[subject] .* sqrt(v_before[k]);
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
