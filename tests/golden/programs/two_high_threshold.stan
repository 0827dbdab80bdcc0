// Written by stangen for the model:
//
//   # A two-high-threshold processing tree gives the answers in a test of recognition memory.
//   # An item is detected as what it is with probability detect. Otherwise it gets "unsure" or a guess.
//   # Columns: subject, studied and deep (0 or 1), and the counts old, unsure and new of n trials.
//   cbind(old, unsure, new) | trials(n) ~ multinomial(p_old, p_unsure, p_new)
//   guessed = (1 - detect)*(1 - doubt)
//   p_old = ifelse(studied, detect, 0) + guessed*guess
//   p_unsure = (1 - detect)*doubt
//   p_new = ifelse(studied, 0, detect) + guessed*(1 - guess)
//   logit(detect) ~ 1 + deep + (1 | subject)
//   logit(doubt), logit(guess) ~ 1 + (1 | subject)
//
// With no data, taken as numeric columns: n, studied and deep.
// With no data, taken as grouping columns: subject.

functions {
  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // The log of probabilities that may be exactly 0, where log() has no gradient.
  // There it is -1e300: exp() of that is 0, and log_sum_exp() of two such still has a gradient.
  vector log_probability(vector p) {
    vector[rows(p)] is_zero = 1 - is_above_zero(abs(p));
    return log(p + is_zero) - 1e300 * is_zero;
  }

  // Each row's log_sum_exp, from one vector for each level.
  vector log_sum_of_levels(array[] vector values) {
    vector[rows(values[1])] total = values[1];
    for (k in 2:size(values)) {
      total = log_sum_exp(total, values[k]);
    }
    return total;
  }

  // Each row's sum over the levels of log(weight^count / count!).
  // log_probability() gives -1e300 for a weight of 0. A count there is impossible.
  vector log_counts(array[] vector counts, array[] vector log_weights) {
    vector[rows(counts[1])] total = counts[1] .* log_weights[1] - lgamma(counts[1] + 1);
    for (k in 2:size(counts)) {
      total += counts[k] .* log_weights[k] - lgamma(counts[k] + 1);
    }
    return total + log1m(is_above_zero(-1e200 - total));
  }

  // Each row's log likelihood under the multinomial family.
  vector multinomial_log_density(array[] vector y, array[] int trials, array[] vector logit_mu) {
    int N = rows(y[1]);
    vector[N] n_trials = to_vector(trials);
    vector[N] log_total = log_sum_of_levels(logit_mu);
    return lgamma(n_trials + 1) + log_counts(y, logit_mu) - n_trials .* log_total;
  }
}
data {
  int<lower=1> N;                                  // rows
  array[N] int<lower=0> old;                       // a column of the outcome
  array[N] int<lower=0> unsure;                    // a column of the outcome
  array[N] int<lower=0> new_value;                 // a column of the outcome (new)
  array[N] int<lower=0> n_value;                   // number of trials (n)
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] studied;                               // column of the data
  vector[N] deep;                                  // column of the data
}
transformed data {
  array[3] vector[N] old_unsure_new = {to_vector(old), to_vector(unsure), to_vector(new_value)};
  vector[N] old_real = to_vector(old);
  vector[N] unsure_real = to_vector(unsure);
  vector[N] new_value_real = to_vector(new_value);
  vector[N] n_value_real = to_vector(n_value);
  vector[N] old_unsure_new_is_off;
  for (n in 1:N) {
    old_unsure_new_is_off[n] =
        !(abs(old_real[n] + unsure_real[n] + new_value_real[n] - n_value_real[n]) <= 1e-6);
  }
  if (sum(old_unsure_new_is_off) > 0) {
    reject("The outcome's columns must add up to trials().");
  }
  int K_old_unsure_new = 3;  // levels of old_unsure_new
}
parameters {
  real logit_detect;                 // intercept of detect, on the logit scale
  real b_detect_deep;                // effect of deep on detect
  real logit_doubt;                  // population mean of doubt, on the logit scale
  real logit_guess;                  // population mean of guess, on the logit scale
  real<lower=0> sd_subject__detect;  // spread of logit(detect) across subject
  real<lower=0> sd_subject__doubt;   // spread of logit(doubt) across subject
  real<lower=0> sd_subject__guess;   // spread of logit(guess) across subject
  matrix[3, N_subject] z_subject;    // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: detect, doubt, guess.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__detect, sd_subject__doubt, sd_subject__guess]', z_subject)';
}
model {
  vector[N_subject] logit_detect_by_subject = logit_detect + r_subject[:, 1];
  vector[N] logit_detect_by_row = logit_detect_by_subject[subject] + b_detect_deep * deep;
  vector[N] detect = inv_logit(logit_detect_by_row);
  vector[N] if_studied;
  for (n in 1:N) {
    if_studied[n] = studied[n] != 0 ? detect[n] : 0;
  }
  vector[N_subject] logit_doubt_by_subject = logit_doubt + r_subject[:, 2];
  vector[N_subject] doubt = inv_logit(logit_doubt_by_subject);
  vector[N] guessed = (1 - detect) .* (1 - doubt)[subject];
  vector[N_subject] logit_guess_by_subject = logit_guess + r_subject[:, 3];
  vector[N_subject] guess = inv_logit(logit_guess_by_subject);
  vector[N] p_old = if_studied + guessed .* guess[subject];
  vector[N] p_unsure = (1 - detect) .* doubt[subject];
  vector[N] if_studied_2;
  for (n in 1:N) {
    if_studied_2[n] = studied[n] != 0 ? 0 : detect[n];
  }
  vector[N] p_new = if_studied_2 + guessed .* (1 - guess)[subject];
  array[K_old_unsure_new] vector[N] shares;  // one for each level
  shares[1] = p_old;
  shares[2] = p_unsure;
  shares[3] = p_new;
  vector[N] total_probability = shares[1];  // sum((p_old, p_unsure, p_new))
  for (k in 2:K_old_unsure_new) {
    total_probability = total_probability + shares[k];
  }
  if (max(abs(total_probability - 1)) > 1e-6) {
    reject("The probabilities do not add up to 1.");
  }
  array[K_old_unsure_new] vector[N] logit_mu;
  for (k in 1:K_old_unsure_new) {
    logit_mu[k] = log_probability(shares[k]);
  }

  // Default priors
  logit_doubt ~ normal(0, 1.5);
  logit_guess ~ normal(0, 1.5);
  sd_subject__detect ~ normal(0, 1);
  sd_subject__doubt ~ normal(0, 1);
  sd_subject__guess ~ normal(0, 1);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  logit_detect ~ normal(0, 1.5);
  b_detect_deep ~ normal(0, 1);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(multinomial_log_density(old_unsure_new, n_value, logit_mu));
}
