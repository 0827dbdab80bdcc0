// Written by stangen for the model:
//
//   # An item is either recalled with some error or guessed at random (Zhang and Luck, 2008).
//   # The report is continuous, and w is the probability that the item is in memory.
//   # Columns: subject, set_size, error (the report minus the target, in radians from -pi to pi).
//   error ~ mixture(w, von_mises(0, kappa=precision), uniform(lower=-pi(), upper=pi()))
//   logit(w), log(precision) ~ log(set_size) + (1|subject)
//   log(precision) ~ normal(2, 1)
//
// Optimized for speed: precomputed data, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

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

  // Each row's log likelihood under the uniform family.
  vector uniform_log_density(vector y, vector lower_end, vector upper_end) {
    int N = size(y);
    vector[N] width = upper_end - lower_end;
    vector[N] possible = 1 - is_positive(-((y - lower_end) .* (upper_end - y)));
    return -log(width) + log(possible);
  }

  // Each row's log likelihood under the von_mises family.
  // Row n has the values cell[n] of mu, kappa.
  vector von_mises_log_density_by_cell(vector y, array[] int cell, vector mu, vector kappa) {
    int N = size(y);
    int N_cells = size(mu);
    vector[N] possible = 1 - is_positive(-((y + pi()) .* (pi() - y)));
    vector[N] x = possible .* y;
    vector[N_cells] centre = wrapped_angle(mu);
    vector[N] angle = x - centre[cell];
    vector[N_cells] log_total = log(2 * pi()) + log_scaled_bessel_i0(kappa);
    return (-2 * kappa)[cell] .* square(sin(angle / 2)) - log_total[cell] + log(possible);
  }
}
data {
  int<lower=1> N;                                  // rows
  vector[N] error;                                 // the outcome
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  vector[N] set_size;                              // column of the data
  int<lower=1> N_cell;                             // cells: distinct values of set_size and subject
  array[N] int<lower=1, upper=N_cell> cell;        // each row's cell
  array[N_cell] int<lower=1, upper=N> cell_row;    // one row of each cell

  // Numbers in the priors, which stangen computes from the data.
  real b_w_log_set_size_x_mean;               // mean of what b_w_log_set_size multiplies
  real b_w_log_set_size_prior_scale;          // scale of the prior of b_w_log_set_size
  real b_precision_log_set_size_prior_scale;  // scale of the prior of b_precision_log_set_size

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[4] coefficient_centre;                // about the coefficients' posterior mean
  matrix[4, 4] coefficient_spread;             // about the Cholesky factor of their covariance
  int<lower=1> N_joint;                        // coefficients and group effects sampled jointly
  matrix[N_joint, N_joint] joint_information;  // what the data says of them
  vector[N_joint] joint_pull;                  // that information times their estimate
}
transformed data {
  vector[N] log_set_size = log(set_size);
}
parameters {
  real<lower=0> sd_subject__w;          // spread of logit(w) across subject
  real<lower=0> sd_subject__precision;  // spread of log(precision) across subject
  vector[N_joint] z_joint;              // the jointly sampled values, on a unit scale
}
transformed parameters {
  // The coefficients and the effects of subject, sampled together so that no ridge joins them.
  vector[N_joint] joint;
  matrix[N_subject, 2] r_subject;  // deviations from the population: w, precision
  real log_jacobian_joint;         // of the map from z_joint to them
  {
    matrix[2, 2] S_subject = diag_matrix([sd_subject__w, sd_subject__precision]');
    matrix[N_joint, N_joint] joint_precision = joint_information;
    joint_precision = with_group_precision(joint_precision, S_subject, 5, N_subject);
    matrix[N_joint, N_joint] precision_root = cholesky_decompose(joint_precision);
    joint = adaptive_vector(z_joint, precision_root, joint_pull);
    log_jacobian_joint = -sum(log(diagonal(precision_root)));
    r_subject = to_matrix(segment(joint, 5, 2 * N_subject), N_subject, 2);
  }
  vector[4] coefficients = coefficient_centre + coefficient_spread * head(joint, 4);
  real logit_w = coefficients[1];                   // intercept of w, on the logit scale
  real b_w_log_set_size = coefficients[2];          // effect of log(set_size) on w
  real log_precision = coefficients[3];             // intercept of precision, on the log scale
  real b_precision_log_set_size = coefficients[4];  // effect of log(set_size) on precision
}
model {
  vector[N_subject] logit_w_by_subject = logit_w + r_subject[:, 1];
  vector[N_cell] logit_w_by_cell =
      logit_w_by_subject[subject[cell_row]] + b_w_log_set_size * log_set_size[cell_row];
  vector[N_cell] log_weight1 = log_inv_logit(logit_w_by_cell);
  vector[N_subject] log_precision_by_subject = log_precision + r_subject[:, 2];
  vector[N_cell] log_precision_by_cell = log_precision_by_subject[subject[cell_row]]
      + b_precision_log_set_size * log_set_size[cell_row];
  vector[N_cell] precision = exp(log_precision_by_cell);
  vector[N_cell] kappa1_cells = precision[cell[cell_row]];
  vector[N_cell] log_weight2 = log_inv_logit(-logit_w_by_cell);

  // Priors
  log_precision ~ normal(2, 1);

  // Default priors
  // For logit_w with the predictors at their means, not at zero.
  target += normal_lpdf(logit_w + b_w_log_set_size_x_mean * b_w_log_set_size | 0, 1.5);
  b_w_log_set_size ~ normal(0, b_w_log_set_size_prior_scale);
  b_precision_log_set_size ~ student_t(3, 0, b_precision_log_set_size_prior_scale);
  sd_subject__w ~ normal(0, 1);
  sd_subject__precision ~ student_t(3, 0, 2.5);

  // Group effects
  target += group_effects_lpdf(r_subject | diag_matrix([sd_subject__w, sd_subject__precision]'));
  target += log_jacobian_joint;

  // Likelihood
  target += sum(log_sum_exp(log_weight1[cell]
      + von_mises_log_density_by_cell(error, cell, rep_vector(0, N_cell), kappa1_cells),
      log_weight2[cell] + uniform_log_density(error, rep_vector(-pi(), N), rep_vector(pi(), N))));
}
