// Written by stangen for the model:
//
//   # Each subject's learning rate predicts a symptom score, with the uncertainty of both.
//   # Columns: subject, trial, choice (1 or 2), reward (0 or 1), symptoms (one value a subject).
//   choice ~ categorical(softmax(beta*q))
//   symptoms | gaussian + per(subject) ~ intercept + slope*alpha
//   sequence trial | subject
//   state q[choice] = 0.5 -> q[choice] + alpha*(reward - q[choice])
//   logit(alpha), log(beta) ~ 1 + (1|subject)
//   log(beta) ~ normal(1, 1);  intercept ~ normal(20, 10);  slope ~ normal(0, 20)
//   best = ifelse(sin(position()/6) > 0, 1, 2)  # the better arm changes about every 19 trials
//   reward ~ bernoulli(ifelse(choice == best, 0.8, 0.2))  # the task
//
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

  // The rows on which `condition` is 1.
  array[] int rows_where(vector condition) {
    array[rows(condition)] int found = rep_array(0, rows(condition));
    int count = 0;
    for (n in 1:rows(condition)) {
      if (condition[n] == 1) {
        count += 1;
        found[count] = n;
      }
    }
    return head(found, count);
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
  array[N] int<lower=1> choice;                    // the outcome, with its levels numbered from 1
  vector[N] symptoms;                              // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  int<lower=1> K_choice;                           // levels of choice
  vector[N] reward;                                // column of the data
  // 1 on one row for each subject that has symptoms
  array[N] int<lower=0, upper=1> symptoms_is_scored;
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  // rows on which symptoms is scored
  int N_symptoms_scored = size(rows_where(to_vector(symptoms_is_scored)));
  array[N_symptoms_scored] int symptoms_scored_rows = rows_where(to_vector(symptoms_is_scored));
  vector[N_symptoms_scored] symptoms_scored = symptoms[symptoms_scored_rows];
}
parameters {
  real logit_alpha;                 // population mean of alpha, on the logit scale
  real log_beta;                    // population mean of beta, on the log scale
  real intercept;                   // intercept, shared by all rows
  real slope;                       // slope, shared by all rows
  real<lower=0> sigma_symptoms;     // residual standard deviation of symptoms
  real<lower=0> sd_subject__alpha;  // spread of logit(alpha) across subject
  real<lower=0> sd_subject__beta;   // spread of log(beta) across subject
  matrix[2, N_subject] z_subject;   // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, beta.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__alpha, sd_subject__beta]', z_subject)';
}
model {
  array[K_choice] vector[N] q_before;  // q before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  vector[K_choice] q = rep_vector(0.5, K_choice);  // the state, for each choice
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      q = rep_vector(0.5, K_choice);
    }
    for (k in 1:K_choice) {
      q_before[k, t] = q[k];
    }
    q[choice[t]] = q[choice[t]] + alpha[subject[t]] * (reward[t] - q[choice[t]]);
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  array[K_choice] vector[N] logit_mu_choice;
  for (k in 1:K_choice) {
    logit_mu_choice[k] = beta[subject] .* q_before[k];
  }
  vector[N_subject] mu_symptoms = intercept + slope * alpha;

  // Priors
  log_beta ~ normal(1, 1);
  intercept ~ normal(20, 10);
  slope ~ normal(0, 20);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  sd_subject__alpha ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  sigma_symptoms ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(choice, logit_mu_choice));
  symptoms_scored ~ normal(mu_symptoms[subject[symptoms_scored_rows]], sigma_symptoms);
}
