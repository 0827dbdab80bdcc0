// Written by stangen for the model:
//
//   # A loss-averse learner plays the Iowa gambling task (PVL-delta; Ahn et al., 2008).
//   # Columns: subject, trial, deck (A to D), net (the gain minus the loss).
//   deck ~ categorical(softmax(beta*value))
//   sequence trial | subject
//   state value[deck] = 0 -> value[deck] + alpha*(utility - value[deck])
//   utility = ifelse(net >= 0, 1, -lambda) * abs(net)^rho
//   logit(alpha), logit(rho), log(lambda), log(beta) ~ 1 + (1 | subject)
//   log(lambda), log(beta) ~ normal(0, 1)
//   # The task, in hundreds of dollars: decks A and B pay more, and lose more still.
//   net ~ mixture(risk[deck], gaussian(gain[deck] - loss[deck], sigma=0.01),
//                 gaussian(gain[deck], sigma=0.01))
//   gain[deck] = c(A=1, B=1, C=0.5, D=0.5);  loss[deck] = c(A=2.5, B=12.5, C=0.75, D=2.5)
//   risk[deck] = c(A=0.5, B=0.1, C=0.33, D=0.1)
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
  array[N] int<lower=1, upper=4> deck;             // deck, coded 1 for A, 2 for B, 3 for C, 4 for D
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] trial;                                 // puts each sequence's rows in order
  vector[N] net;                                   // column of the data
}
transformed data {
  array[N] int trial_order = in_trial_order(subject, trial);
  vector[N] position = places_in_sequence(subject, trial_order);
  int K_deck = 4;  // levels of deck
  vector[N] abs_net = abs(net);
}
parameters {
  real logit_alpha;                  // population mean of alpha, on the logit scale
  real logit_rho;                    // population mean of rho, on the logit scale
  real log_lambda;                   // population mean of lambda, on the log scale
  real log_beta;                     // population mean of beta, on the log scale
  real<lower=0> sd_subject__alpha;   // spread of logit(alpha) across subject
  real<lower=0> sd_subject__rho;     // spread of logit(rho) across subject
  real<lower=0> sd_subject__lambda;  // spread of log(lambda) across subject
  real<lower=0> sd_subject__beta;    // spread of log(beta) across subject
  matrix[4, N_subject] z_subject;    // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: alpha, rho, lambda, beta.
  matrix[N_subject, 4] r_subject = diag_pre_multiply([sd_subject__alpha, sd_subject__rho,
      sd_subject__lambda, sd_subject__beta]', z_subject)';
}
model {
  array[K_deck] vector[N] value_before;  // value before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  vector[N_subject] log_lambda_by_subject = log_lambda + r_subject[:, 3];
  vector[N_subject] lambda = exp(log_lambda_by_subject);
  vector[N] if_net;
  for (n in 1:N) {
    if_net[n] = net[n] >= 0 ? 1 : -lambda[subject[n]];
  }
  vector[N_subject] logit_rho_by_subject = logit_rho + r_subject[:, 2];
  vector[N_subject] rho = inv_logit(logit_rho_by_subject);
  vector[N] utility = if_net .* pow(abs_net, rho[subject]);
  vector[K_deck] value = rep_vector(0, K_deck);  // the state, for each deck (A, B, C, D)
  for (t in trial_order) {
    if (position[t] == 1) {  // a new sequence
      value = rep_vector(0, K_deck);
    }
    for (k in 1:K_deck) {
      value_before[k, t] = value[k];
    }
    value[deck[t]] = value[deck[t]] + alpha[subject[t]] * (utility[t] - value[deck[t]]);
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 4];
  vector[N_subject] beta = exp(log_beta_by_subject);
  array[K_deck] vector[N] logit_mu;
  for (k in 1:K_deck) {
    logit_mu[k] = beta[subject] .* value_before[k];
  }

  // Priors
  log_lambda ~ normal(0, 1);
  log_beta ~ normal(0, 1);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  logit_rho ~ normal(0, 1.5);
  sd_subject__alpha ~ normal(0, 1);
  sd_subject__rho ~ normal(0, 1);
  sd_subject__lambda ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(categorical_log_density(deck, logit_mu));
}
