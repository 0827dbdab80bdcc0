// Written by stangen for the model:
//
//   # Response times are shifted lognormal, apart from a few accidents at random times.
//   # The accidents are a share 1 - w, spread evenly up to the 5 s deadline.
//   # Columns: subject, difficulty (a number), rt (in seconds).
//   rt ~ mixture(w, shifted_lognormal(mu), uniform(lower=0, upper=5))
//   mu ~ difficulty + (1|subject)
//   logit(w) ~ normal(3, 1)
//
// With no data, taken as numeric columns: difficulty.
// With no data, taken as grouping columns: subject.

functions {
  // The middle value, or the mean of the middle two.
  real median_of(vector x) {
    vector[rows(x)] sorted = sort_asc(x);
    return (sorted[(rows(x) + 1) %/% 2] + sorted[rows(x) %/% 2 + 1]) / 2;
  }

  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // Each row's log likelihood under the shifted_lognormal family.
  vector shifted_lognormal_log_density(vector y, vector mu, vector sigma, vector ndt) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] log_y = log(x);
    vector[N] z = (log_y - mu) ./ sigma;
    return -0.5 * square(z) - log_y - log(sigma) - 0.5 * log(2 * pi()) + log(past);
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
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
  vector[N] rt;                                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] difficulty;                            // column of the data
}
transformed data {
  real median_rt = median_of(rt);  // what the non-decision time must stay below
}
parameters {
  real mu;                              // intercept of mu
  real b_mu_difficulty;                 // effect of difficulty on mu
  real<lower=0> sigma1;                 // standard deviation on the log scale of rt
  real<lower=0, upper=median_rt> ndt1;  // non-decision time of rt
  real logit_w;                         // mixture weight of rt, on the logit scale
  real<lower=0> sd_subject__mu;         // spread of mu across subject
  vector[N_subject] z_subject;          // each level's deviation, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: mu.
  vector[N_subject] r_subject = sd_subject__mu * z_subject;
}
model {
  real log_weight1 = log_inv_logit(logit_w);
  vector[N_subject] mu_by_subject = mu + r_subject;
  vector[N] mu_by_row = mu_by_subject[subject] + b_mu_difficulty * difficulty;
  real log_weight2 = log_inv_logit(-logit_w);

  // Priors
  logit_w ~ normal(3, 1);

  // Default priors
  // ndt1 has a flat prior between its bounds.
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  mu ~ student_t(3, 0, 2.5);
  b_mu_difficulty ~ student_t(3, 0, 2.5);
  sigma1 ~ student_t(3, 0, 2.5);
  sd_subject__mu ~ student_t(3, 0, 2.5);

  // Group effects
  z_subject ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(log_sum_exp(log_weight1
      + shifted_lognormal_log_density(rt, mu_by_row, rep_vector(sigma1, N), rep_vector(ndt1, N)),
      log_weight2 + uniform_log_density(rt, rep_vector(0, N), rep_vector(5, N))));
}
