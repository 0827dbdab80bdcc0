// Written by stangen for the model:
//
//   # Response times are shifted log-logistic, a distribution that is written out as a density.
//   # Columns: subject, difficulty (a number), rt (in milliseconds).
//   log_logistic(t, m, k) = log(k/t) + k*log(t/m) - 2*log1p((t/m)^k)
//   rt ~ custom(log_logistic(rt - shift, typical, steepness), lower=shift)
//   log(typical) ~ difficulty + (1|subject)
//   log(typical) ~ normal(6, 1)
//   log(steepness) ~ normal(1.5, 0.5)
//   params shift
//
// With no data, taken as numeric columns: difficulty.
// With no data, taken as grouping columns: subject.

functions {
  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // Each row's log likelihood under the custom family.
  vector log_logistic_log_density(vector y, vector steepness, vector shift, vector typical) {
    int N = size(y);
    vector[N] past = is_positive(y - shift);
    vector[N] x = past .* y + (1 - past) .* (shift + 1);
    return log(steepness ./ (x - shift)) + steepness .* log((x - shift) ./ typical)
        - 2 * log1p(pow((x - shift) ./ typical, steepness)) + log(past);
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
  real fastest_rt = min(rt);  // what the non-decision time must stay below
}
parameters {
  real log_typical;                       // intercept of typical, on the log scale
  real b_typical_difficulty;              // effect of difficulty on typical
  real log_steepness;                     // steepness, shared by all rows, on the log scale
  real<lower=0, upper=fastest_rt> shift;  // lower end of rt
  real<lower=0> sd_subject__typical;      // spread of log(typical) across subject
  vector[N_subject] z_subject;            // each level's deviation, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: typical.
  vector[N_subject] r_subject = sd_subject__typical * z_subject;
}
model {
  real steepness = exp(log_steepness);
  vector[N_subject] log_typical_by_subject = log_typical + r_subject;
  vector[N] log_typical_by_row =
      log_typical_by_subject[subject] + b_typical_difficulty * difficulty;
  vector[N] typical = exp(log_typical_by_row);

  // Priors
  log_typical ~ normal(6, 1);
  log_steepness ~ normal(1.5, 0.5);

  // Default priors
  // shift has a flat prior between its bounds.
  sd_subject__typical ~ normal(0, 1);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  b_typical_difficulty ~ normal(0, 1);

  // Group effects
  z_subject ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(log_logistic_log_density(rt, rep_vector(steepness, N), rep_vector(shift, N),
      typical));
}
