// Written by stangen for the model:
//
//   # A diffusion's drift varies from trial to trial, which makes errors slow (Ratcliff, 1978).
//   # Columns: subject, condition, response (1 at the upper boundary), rt (in seconds).
//   rt | wiener(sv=drift_sd) + dec(response) ~ 0 + condition + (1|subject)
//   bs ~ 1 + (1|subject)
//   ndt ~ 1 + (1|subject)
//   params drift_sd
//
// With no data, taken as numeric columns: condition.
// With no data, taken as grouping columns: subject.

functions {
  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // The log of what a drift multiplies a driftless diffusion's density by. The drift towards 0 is
  // normal, with the mean `towards` and the sd `spread`.
  vector log_passage_tilt(vector time, vector start, vector towards, vector spread) {
    vector[rows(time)] widening = 1 + square(spread) .* time;
    vector[rows(time)] tilt = towards .* (2 * start - towards .* time) + square(spread .* start);
    return 0.5 * (tilt ./ widening - log(widening));
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // The log density of the time at which a driftless diffusion between 0 and 1 first reaches 0,
  // by Navarro and Fuss's small-time series before 0.35 and their large-time series after.
  // `sine` and `cosine` are of pi * start, which few rows differ in.
  vector log_passage_series(vector time, vector start, vector sine, vector cosine) {
    int N = rows(time);
    vector[N] late = is_positive(time - 0.35);
    vector[N] early = 1 - late;
    vector[N] rate = -2 ./ time;
    vector[N] a = exp(rate .* (1 - start));
    vector[N] b = exp(rate .* (1 + start));
    vector[N] images = start + (start - 2) .* a + (start + 2) .* b
                       + a .* b .* ((start - 4) .* square(a) + (start + 4) .* square(b));
    vector[N] decay = -0.5 * square(pi()) * time;
    vector[N] waves
        = sine .* (1 + 4 * cosine .* exp(3 * decay) + (12 * square(cosine) - 3) .* exp(8 * decay));
    return log(early .* images ./ (time .* sqrt(2 * pi() * time)) + pi() * late .* waves)
           + 0.25 * early .* rate .* square(start) + late .* decay;
  }

  // Each row's log likelihood under the wiener family.
  vector wiener_sv_log_density(
      vector y, array[] int dec, vector mu, vector bs, vector ndt, vector bias, vector sv) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] time = x ./ square(bs);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] start = to_vector(dec) - side .* bias;
    vector[N] sine = sin(pi() * start);
    vector[N] cosine = cos(pi() * start);
    vector[N] towards = side .* mu .* bs;
    vector[N] spread = sv .* bs;
    vector[N] tilt = log_passage_tilt(time, start, towards, spread);
    return log_passage_series(time, start, sine, cosine) + tilt - 2 * log(bs) + log(past);
  }
}
data {
  int<lower=1> N;                                  // rows
  vector[N] rt;                                    // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  array[N] int<lower=0, upper=1> response;         // 1 at the upper boundary
  vector[N] condition;                             // column of the data
}
parameters {
  real b_condition;                     // effect of condition on rt
  real log_bs;                          // population mean of bs, on the log scale
  real log_ndt;                         // population mean of ndt, on the log scale
  real<lower=0> drift_sd;               // drift rate's trial-to-trial sd of rt
  real<lower=0, upper=1> bias;          // relative starting point of rt
  real<lower=0> sd_subject__Intercept;  // spread of Intercept across subject
  real<lower=0> sd_subject__bs;         // spread of log(bs) across subject
  real<lower=0> sd_subject__ndt;        // spread of log(ndt) across subject
  matrix[3, N_subject] z_subject;       // each level's deviations, on a unit scale
}
transformed parameters {
  // Each subject's deviations from the population: Intercept, bs, ndt.
  matrix[N_subject, 3] r_subject =
      diag_pre_multiply([sd_subject__Intercept, sd_subject__bs, sd_subject__ndt]', z_subject)';
}
model {
  vector[N] mu = b_condition * condition + r_subject[subject, 1];
  vector[N_subject] log_bs_by_subject = log_bs + r_subject[:, 2];
  vector[N_subject] bs = exp(log_bs_by_subject);
  vector[N] bs_by_row = bs[subject];
  vector[N_subject] log_ndt_by_subject = log_ndt + r_subject[:, 3];
  vector[N_subject] ndt = exp(log_ndt_by_subject);
  vector[N] ndt_by_row = ndt[subject];

  // Default priors
  bias ~ beta(1, 1);
  sd_subject__bs ~ student_t(3, 0, 2.5);
  sd_subject__ndt ~ normal(0, 1);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  b_condition ~ student_t(3, 0, 2.5);
  log_bs ~ student_t(3, 0, 2.5);
  log_ndt ~ normal(0, 1.5);
  drift_sd ~ student_t(3, 0, 2.5);
  sd_subject__Intercept ~ student_t(3, 0, 2.5);

  // Group effects
  to_vector(z_subject) ~ std_normal();  // non-centered: this makes r_subject normal

  // Likelihood
  target += sum(wiener_sv_log_density(rt, response, mu, bs_by_row, ndt_by_row, rep_vector(bias, N),
      rep_vector(drift_sd, N)));
}
