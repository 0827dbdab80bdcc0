// Written by stangen for the model:
//
//   # Some subjects stay after a win and shift after a loss, and the others only favour a side.
//   # w is the share of the first kind.
//   # Columns: subject, trial, choice (0 or 1), reward (0 or 1).
//   choice ~ mixture(w, bernoulli(inv_logit(beta*advice)), bernoulli(inv_logit(bias)), by=subject)
//   sequence trial | subject
//   state advice = 0 -> ifelse(choice == reward, 1, -1)
//   w ~ beta(2, 2);  log(beta) ~ normal(0, 0.5);  bias ~ normal(0, 1)
//   reward ~ bernoulli(ifelse(choice == 1, 0.7, 0.3))  # the task: simulated, never scored
//
// Optimized for speed: precomputed data, vectorized states.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

functions {
  // Each row's log likelihood under the bernoulli family.
  vector bernoulli_log_density(array[] int y, vector logit_mu) {
    int N = size(y);
    vector[N] k = to_vector(y);
    return log_inv_logit((2 * k - 1) .* logit_mu);
  }

  // Each group's sum. `sorted` lists the rows by group, and `ends` where each group's rows end there.
  vector sums_by_group(vector x, array[] int sorted, array[] int ends) {
    vector[rows(x)] in_order = x[sorted];
    vector[size(ends)] sums;
    sums[1] = sum(in_order[1:ends[1]]);
    for (j in 2:size(ends)) {
      sums[j] = sum(in_order[(ends[j - 1] + 1):ends[j]]);
    }
    return sums;
  }
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0, upper=1> choice;           // the outcome
  vector[N] reward;                                // column of the data
  array[N] int<lower=1> advice_source;             // where each row finds advice in advice_history
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
}
transformed data {
  vector[N] choice_real = to_vector(choice);
  vector[N] if_choice;
  for (n in 1:N) {
    if_choice[n] = choice_real[n] == reward[n] ? 1 : -1;
  }
  // Every value of advice: each row's update, and at the end its start.
  vector[N + 1] advice_history = append_row(if_choice, 0);
  vector[N] advice = advice_history[advice_source];          // advice, before each row's events
  array[N] int choice_by_group = sort_indices_asc(subject);  // scored rows, sorted by subject
  // where each level's rows end among them
  array[N_subject] int choice_group_ends = rep_array(0, N_subject);
  array[N_subject] int choice_group_rows = rep_array(1, N_subject);  // one row of each level
  for (n in 1:N) {
    choice_group_ends[subject[choice_by_group[n]]] = n;
    choice_group_rows[subject[choice_by_group[n]]] = choice_by_group[n];
  }
  // A level with no scored row adds the log of its weights' sum, which is 0 on any row.
  for (n in 2:N_subject) {
    choice_group_ends[n] = max(choice_group_ends[n], choice_group_ends[n - 1]);
  }
}
parameters {
  real log_beta;             // beta, shared by all rows, on the log scale
  real bias;                 // bias, shared by all rows
  real<lower=0, upper=1> w;  // mixture weight of choice
}
model {
  real log_weight1 = log(w);
  real beta = exp(log_beta);
  vector[N] logit_mu1 = beta * advice;
  real log_weight2 = log1m(w);

  // Priors
  log_beta ~ normal(0, 0.5);
  bias ~ normal(0, 1);
  w ~ beta(2, 2);

  // Likelihood
  // All rows of one subject come from the same family.
  vector[N] log_density1 = bernoulli_log_density(choice, logit_mu1);
  vector[N_subject] log_joint1 =
      log_weight1 + sums_by_group(log_density1, choice_by_group, choice_group_ends);
  vector[N] log_density2 = bernoulli_log_density(choice, rep_vector(bias, N));
  vector[N_subject] log_joint2 =
      log_weight2 + sums_by_group(log_density2, choice_by_group, choice_group_ends);
  target += sum(log_sum_exp(log_joint1, log_joint2));
}
