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
  // Each row's log likelihood under the categorical family.
  vector categorical_log_density(array[] int y, array[] vector logit_mu) {
    int N = size(y);
    vector[size(logit_mu) * N] stacked;
    array[N] int chosen;
    vector[N] log_total = logit_mu[1];
    for (k in 1:size(logit_mu)) {
      stacked[((k - 1) * N + 1):(k * N)] = logit_mu[k];
    }
    for (k in 2:size(logit_mu)) {
      log_total = log_sum_exp(log_total, logit_mu[k]);
    }
    for (n in 1:N) {
      chosen[n] = (y[n] - 1) * N + n;
    }
    return stacked[chosen] - log_total;
  }
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=1> choice;                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_sequences;                        // sequences
  int<lower=1> N_steps;                            // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;        // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;          // where each position starts among them
  array[N_steps] int<lower=1> step_count;          // how many sequences reach it
  int<lower=1> K_choice;                           // levels of choice
  array[K_choice, N] int<lower=1> last_place;      // where each row finds last in last_now
  array[N] int<lower=1> last_choice_place;         // where each row finds last[choice] in last_now
  array[K_choice, N] int<lower=1> q_place;         // where each row finds q in q_now
  array[N] int<lower=1> q_choice_place;            // where each row finds q[choice] in q_now
  vector[N] reward;                                // column of the data
}
transformed data {
  array[K_choice] vector[N] last;  // last, before each row's events
  vector[N] last_choice;           // last[choice], before each row's events
  {
    // one for each sequence and choice
    vector[N_sequences * K_choice] last_now = rep_vector(0, N_sequences * K_choice);
    // All sequences step together, one position at a time.
    for (t in 1:N_steps) {
      array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
      for (k in 1:K_choice) {
        last[k, now] = last_now[last_place[k, now]];
      }
      last_choice[now] = last_now[last_choice_place[now]];
      for (k in 1:K_choice) {
        last_now[last_place[k, now]] = rep_vector(0, size(now));
      }
      last_now[last_choice_place[now]] = rep_vector(1, size(now));
    }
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
  array[K_choice] vector[N] q;  // q, before each row's events
  vector[N] q_choice;           // q[choice], before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  {
    // one for each sequence and choice
    vector[N_sequences * K_choice] q_now = rep_vector(0.5, N_sequences * K_choice);
    // All sequences step together, one position at a time.
    for (t in 1:N_steps) {
      array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
      for (k in 1:K_choice) {
        q[k, now] = q_now[q_place[k, now]];
      }
      q_choice[now] = q_now[q_choice_place[now]];
      q_now[q_choice_place[now]] =
          q_choice[now] + alpha[subject[now]] .* (reward[now] - q_choice[now]);
    }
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
