// Written by stangen for the model:
//
//   # An item is either recalled with some error or guessed at random (Zhang and Luck, 2008).
//   # The report is continuous, and w is the probability that the item is in memory.
//   # Columns: subject, set_size, error (the report minus the target, in radians from -pi to pi).
//   error ~ mixture(w, von_mises(0, kappa=precision), uniform(lower=-pi(), upper=pi()))
//   logit(w), log(precision) ~ log(set_size) + (1|subject)
//   log(precision) ~ normal(2, 1)
//
// With no data, taken as numeric columns: set_size.
// With no data, taken as grouping columns: subject.

functions {
  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // The same direction, from -pi to pi.
  vector wrapped_angle(vector angle) {
    return angle - 2 * pi() * round(angle / (2 * pi()));
  }

  // log(I0(x)) - x, by the power series up to 14 and the asymptotic series beyond.
  vector log_scaled_bessel_i0(vector x) {
    int N = rows(x);
    vector[N] large = is_positive(x - 14);
    vector[N] small_x = (1 - large) .* x;
    vector[N] large_x = large .* x + (1 - large);
    vector[N] power = square(small_x) / 4;
    vector[N] reciprocal = large ./ (8 * large_x);
    vector[N] near = rep_vector(1, N);
    vector[N] far = rep_vector(1, N);
    for (i in 1:24) {
      near = 1 + near .* power / square(25.0 - i);
    }
    for (i in 1:14) {
      far = 1 + far .* reciprocal * (square(29.0 - 2 * i) / (15 - i));
    }
    return log(near .* far ./ sqrt(large_x)) - small_x - large * (0.5 * log(2 * pi()));
  }

  // Each row's log likelihood under the von_mises family.
  vector von_mises_log_density(vector y, vector mu, vector kappa) {
    int N = size(y);
    vector[N] possible = 1 - is_positive(-((y + pi()) .* (pi() - y)));
    vector[N] x = possible .* y;
    vector[N] centre = wrapped_angle(mu);
    vector[N] angle = x - centre;
    vector[N] log_total = log(2 * pi()) + log_scaled_bessel_i0(kappa);
    return -2 * kappa .* square(sin(angle / 2)) - log_total + log(possible);
  }

  // Each row's log likelihood under the uniform family.
  vector uniform_log_density(vector y, vector lower_end, vector upper_end) {
    int N = size(y);
    vector[N] width = upper_end - lower_end;
    vector[N] possible = 1 - is_positive(-((y - lower_end) .* (upper_end - y)));
    return -log(width) + log(possible);
  }
}
data {
  int<lower=1> N;                                  // rows
  vector[N] error;                                 // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] set_size;                              // column of the data
}
transformed data {
  vector[N] log_set_size = log(set_size);
}
parameters {
  real logit_w;                         // intercept of w, on the logit scale
  real b_w_log_set_size;                // effect of log(set_size) on w
  real log_precision;                   // intercept of precision, on the log scale
  real b_precision_log_set_size;        // effect of log(set_size) on precision
  real<lower=0> sd_subject__w;          // spread of logit(w) across subject
  real<lower=0> sd_subject__precision;  // spread of log(precision) across subject
  matrix[2, N_subject] z_subject;       // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: w, precision.
  matrix[N_subject, 2] r_subject =
      diag_pre_multiply([sd_subject__w, sd_subject__precision]', z_subject)';
}
model {
  vector[N_subject] logit_w_by_subject = logit_w + r_subject[:, 1];
  vector[N] logit_w_by_row = logit_w_by_subject[subject] + b_w_log_set_size * log_set_size;
  vector[N] log_weight1 = log_inv_logit(logit_w_by_row);
  vector[N_subject] log_precision_by_subject = log_precision + r_subject[:, 2];
  vector[N] log_precision_by_row =
      log_precision_by_subject[subject] + b_precision_log_set_size * log_set_size;
  vector[N] precision = exp(log_precision_by_row);
  vector[N] log_weight2 = log_inv_logit(-logit_w_by_row);

  // Priors
  log_precision ~ normal(2, 1);

  // Default priors
  sd_subject__w ~ normal(0, 1);
  sd_subject__precision ~ student_t(3, 0, 2.5);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  logit_w ~ normal(0, 1.5);
  b_w_log_set_size ~ normal(0, 1);
  b_precision_log_set_size ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(log_sum_exp(log_weight1
      + von_mises_log_density(error, rep_vector(0, N), precision),
      log_weight2 + uniform_log_density(error, rep_vector(-pi(), N), rep_vector(pi(), N))));
}
