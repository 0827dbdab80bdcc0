// Written by stangen for the model:
//
//   y ~ cond + (1 | lab)
//
// Optimized for speed: precomputed data, merged rows, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

functions {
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

  // The normal log density of sets of rows that share mu and sigma, up to a constant, from each
  // set's mean, its summed squared distances from that mean, and its count.
  real pooled_normal(vector means, vector squares, vector counts, vector mu, real sigma) {
    return -sum(counts) * log(sigma)
           - 0.5 * (sum(squares) + dot_product(counts, square(means - mu))) / square(sigma);
  }
  real pooled_normal(vector means, vector squares, vector counts, vector mu, vector sigma) {
    return -dot_product(counts, log(sigma))
           - 0.5 * sum((squares + counts .* square(means - mu)) ./ square(sigma));
  }
}
data {
  int<lower=1> N;                          // rows, once those with the same predictors are merged
  int<lower=1> K_cond;                     // columns of cond
  int<lower=1> N_lab;                      // levels of lab
  array[N] int<lower=1, upper=N_lab> lab;  // each row's lab
  vector[N] y_mean;                        // the mean of y
  vector[N] repeats;                       // over how many rows
  vector[N] y_squares;                     // their squared distances from it, summed
  // each row's level of cond; 1 is the reference
  array[N] int<lower=1, upper=K_cond + 1> cond_level;

  // Numbers in the priors, which stangen computes from the data.
  real b_Intercept_prior_location;     // location of the prior of b_Intercept
  real b_Intercept_prior_scale;        // scale of the prior of b_Intercept
  row_vector[K_cond] b_cond_x_mean;    // mean of what b_cond multiplies
  vector[K_cond] b_cond_prior_scale;   // scale of the prior of b_cond
  real sigma_prior_scale;              // scale of the prior of sigma
  real sd_lab__Intercept_prior_scale;  // scale of the prior of sd_lab__Intercept

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[3] coefficient_centre;                // about the coefficients' posterior mean
  matrix[3, 3] coefficient_spread;             // about the Cholesky factor of their covariance
  int<lower=1> N_joint;                        // coefficients and group effects sampled jointly
  matrix[N_joint, N_joint] joint_information;  // what the data says of them
  vector[N_joint] joint_pull;                  // that information times their estimate
}
parameters {
  real<lower=0> sigma;              // residual standard deviation of y
  real<lower=0> sd_lab__Intercept;  // spread of Intercept across lab
  vector[N_joint] z_joint;          // the jointly sampled values, on a unit scale
}
transformed parameters {
  // The coefficients and the effects of lab, sampled together so that no ridge joins them.
  vector[N_joint] joint;
  matrix[N_lab, 1] r_lab;   // deviations from the population: Intercept
  real log_jacobian_joint;  // of the map from z_joint to them
  {
    matrix[1, 1] S_lab = diag_matrix([sd_lab__Intercept]');
    matrix[N_joint, N_joint] joint_precision = joint_information;
    joint_precision = with_group_precision(joint_precision, S_lab, 4, N_lab);
    matrix[N_joint, N_joint] precision_root = cholesky_decompose(joint_precision);
    joint = adaptive_vector(z_joint, precision_root, joint_pull);
    log_jacobian_joint = -sum(log(diagonal(precision_root)));
    r_lab = to_matrix(segment(joint, 4, 1 * N_lab), N_lab, 1);
  }
  vector[3] coefficients = coefficient_centre + coefficient_spread * head(joint, 3);
  real b_Intercept = coefficients[1];                        // intercept of y
  vector[K_cond] b_cond = segment(coefficients, 2, K_cond);  // effects of cond on y
}
model {
  vector[N_lab] b_Intercept_by_lab = b_Intercept + r_lab[:, 1];
  vector[N] cond_effect = append_row(0, b_cond)[cond_level];
  vector[N] mu = b_Intercept_by_lab[lab] + cond_effect;

  // Default priors
  // For b_Intercept with the predictors at their means, not at zero.
  target += student_t_lpdf(b_Intercept + b_cond_x_mean * b_cond
      | 3, b_Intercept_prior_location, b_Intercept_prior_scale);
  b_cond ~ student_t(3, 0, b_cond_prior_scale);
  sigma ~ student_t(3, 0, sigma_prior_scale);
  sd_lab__Intercept ~ student_t(3, 0, sd_lab__Intercept_prior_scale);

  // Group effects
  target += normal_lupdf(r_lab[:, 1] | 0, sd_lab__Intercept);
  target += log_jacobian_joint;

  // Likelihood
  target += pooled_normal(y_mean, y_squares, repeats, mu, sigma);
}
