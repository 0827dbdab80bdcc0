// Written by stangen for the model:
//
//   # Evidence diffuses to one of two boundaries, which gives a choice and a time (Ratcliff, 1978).
//   # Drift, boundary separation (bs) and non-decision time (ndt) vary by subject.
//   # Columns: subject, condition, response (1 at the upper boundary), rt (in seconds).
//   rt | wiener + dec(response) ~ 0 + condition + (1|subject)
//   bs ~ 1 + (1|subject)
//   ndt ~ 1 + (1|subject)
//
// Optimized for speed: precomputed data, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

functions {
  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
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

  // The inverse of the covariance S S'.
  matrix precision_of(matrix S) {
    return crossprod(mdivide_left_tri_low(S, diag_matrix(rep_vector(1, rows(S)))));
  }

  // Adds the prior precision of a group's effects, which lie effect by effect from place `first` on.
  // S is the Cholesky factor of one level's covariance, and J the number of levels.
  matrix with_group_precision(matrix precision, matrix S, int first, int J) {
    int K = rows(S);
    matrix[K, K] Q = precision_of(S);
    matrix[rows(precision), cols(precision)] result = precision;
    for (i in 1:K) {
      for (k in 1:K) {
        int top = first + (i - 1) * J;
        int left = first + (k - 1) * J;
        result[top:(top + J - 1), left:(left + J - 1)] += diag_matrix(rep_vector(Q[i, k], J));
      }
    }
    return result;
  }

  // Turns z into values that would be normal with the precision C C' and the mean (C C') \ pull, if z
  // were standard normal. With its Jacobian, the posterior is exact for any C and pull.
  vector adaptive_vector(vector z, matrix C, vector pull) {
    return mdivide_right_tri_low((mdivide_left_tri_low(C, pull) + z)', C)';
  }

  // Each row of r is multi_normal_cholesky(0, S). The constant is left out.
  real group_effects_lpdf(matrix r, matrix S) {
    return -0.5 * sum(precision_of(S) .* crossprod(r)) - rows(r) * sum(log(diagonal(S)));
  }

  // Each row's log likelihood under the wiener family.
  // Row n has the values cell[n] of dec, mu, bs, ndt, bias.
  vector wiener_log_density_by_cell(
      vector y, array[] int cell, array[] int dec, vector mu, vector bs, vector ndt, vector bias) {
    int N = size(y);
    int N_cells = size(dec);
    vector[N] elapsed = y - ndt[cell];
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] time = x ./ square(bs)[cell];
    vector[N_cells] side = 2 * to_vector(dec) - 1;
    vector[N_cells] start = to_vector(dec) - side .* bias;
    vector[N_cells] sine = sin(pi() * start);
    vector[N_cells] cosine = cos(pi() * start);
    vector[N_cells] towards = side .* mu .* bs;
    vector[N] tilt = towards[cell] .* (start[cell] - (0.5 * towards)[cell] .* time);
    return log_passage_series(time, start[cell], sine[cell], cosine[cell]) + tilt
        - (2 * log(bs))[cell] + log(past);
  }
}
data {
  int<lower=1> N;                                            // rows
  int<lower=1> K_condition;                                  // columns of condition
  vector[N] rt;                                              // the outcome
  int<lower=1> N_subject;                                    // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;            // each row's subject
  int<lower=1> N_rt_cell;                                    // distinct arguments of rt
  array[N] int<lower=1, upper=N_rt_cell> rt_cell;            // each row's cell
  array[N_rt_cell] int<lower=1, upper=N> rt_cell_row;        // one row of each cell
  array[N_rt_cell] int<lower=0, upper=1> dec_cells;          // 1 at the upper boundary
  int<lower=1> N_cell;  // cells: distinct values of condition and subject
  array[N] int<lower=1, upper=N_cell> cell;                  // each row's cell
  array[N_cell] int<lower=1, upper=N> cell_row;              // one row of each cell
  array[N] int<lower=1, upper=K_condition> condition_level;  // each row's level of condition

  // Numbers in the priors, which stangen computes from the data.
  vector[K_condition] b_condition_prior_scale;  // scale of the prior of b_condition
  real log_bs_prior_location;                   // location of the prior of log_bs
  real log_bs_prior_scale;                      // scale of the prior of log_bs
  real log_ndt_prior_location;                  // location of the prior of log_ndt
  real log_ndt_prior_scale;                     // scale of the prior of log_ndt
  real sd_subject__Intercept_prior_scale;       // scale of the prior of sd_subject__Intercept

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[4] coefficient_centre;                // about the coefficients' posterior mean
  matrix[4, 4] coefficient_spread;             // about the Cholesky factor of their covariance
  int<lower=1> N_joint;                        // coefficients and group effects sampled jointly
  matrix[N_joint, N_joint] joint_information;  // what the data says of them
  vector[N_joint] joint_pull;                  // that information times their estimate
}
parameters {
  real<lower=0, upper=1> bias;          // relative starting point of rt
  real<lower=0> sd_subject__Intercept;  // spread of Intercept across subject
  real<lower=0> sd_subject__bs;         // spread of log(bs) across subject
  real<lower=0> sd_subject__ndt;        // spread of log(ndt) across subject
  vector[N_joint] z_joint;              // the jointly sampled values, on a unit scale
}
transformed parameters {
  // The coefficients and the effects of subject, sampled together so that no ridge joins them.
  vector[N_joint] joint;
  matrix[N_subject, 3] r_subject;  // deviations from the population: Intercept, bs, ndt
  real log_jacobian_joint;         // of the map from z_joint to them
  {
    matrix[3, 3] S_subject = diag_matrix([sd_subject__Intercept, sd_subject__bs, sd_subject__ndt]');
    matrix[N_joint, N_joint] joint_precision = joint_information;
    joint_precision = with_group_precision(joint_precision, S_subject, 5, N_subject);
    matrix[N_joint, N_joint] precision_root = cholesky_decompose(joint_precision);
    joint = adaptive_vector(z_joint, precision_root, joint_pull);
    log_jacobian_joint = -sum(log(diagonal(precision_root)));
    r_subject = to_matrix(segment(joint, 5, 3 * N_subject), N_subject, 3);
  }
  vector[4] coefficients = coefficient_centre + coefficient_spread * head(joint, 4);
  // effects of condition on rt
  vector[K_condition] b_condition = segment(coefficients, 1, K_condition);
  real log_bs = coefficients[3];   // population mean of bs, on the log scale
  real log_ndt = coefficients[4];  // population mean of ndt, on the log scale
}
model {
  vector[N_cell] condition_effect = b_condition[condition_level[cell_row]];
  vector[N_cell] mu = condition_effect + r_subject[subject[cell_row], 1];
  vector[N_rt_cell] mu_cells = mu[cell[rt_cell_row]];
  vector[N_subject] log_bs_by_subject = log_bs + r_subject[:, 2];
  vector[N_subject] bs = exp(log_bs_by_subject);
  vector[N_rt_cell] bs_cells = bs[subject[rt_cell_row]];
  vector[N_subject] log_ndt_by_subject = log_ndt + r_subject[:, 3];
  vector[N_subject] ndt = exp(log_ndt_by_subject);
  vector[N_rt_cell] ndt_cells = ndt[subject[rt_cell_row]];

  // Default priors
  b_condition ~ student_t(3, 0, b_condition_prior_scale);
  log_bs ~ student_t(3, log_bs_prior_location, log_bs_prior_scale);
  log_ndt ~ normal(log_ndt_prior_location, log_ndt_prior_scale);
  bias ~ beta(1, 1);
  sd_subject__Intercept ~ student_t(3, 0, sd_subject__Intercept_prior_scale);
  sd_subject__bs ~ student_t(3, 0, 2.5);
  sd_subject__ndt ~ normal(0, 1);

  // Group effects
  target += group_effects_lpdf(r_subject
      | diag_matrix([sd_subject__Intercept, sd_subject__bs, sd_subject__ndt]'));
  target += log_jacobian_joint;

  // Likelihood
  target += sum(wiener_log_density_by_cell(rt, rt_cell, dec_cells, mu_cells, bs_cells, ndt_cells,
      rep_vector(bias, N_rt_cell)));
}
