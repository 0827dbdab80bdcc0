// Written by stangen for the model:
//
//   rating | cumulative ~ side
//
// Optimized for speed: precomputed data, merged rows, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

functions {
  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // Each row's cutpoint number y + shift, or the nearest one that exists.
  vector cutpoint_at(array[] int y, int shift, vector cutpoints) {
    int last = rows(cutpoints);
    vector[size(y)] found;
    for (n in 1:size(y)) {
      found[n] = cutpoints[min(max(y[n] + shift, 1), last)];
    }
    return found;
  }

  // Each row's log likelihood under the cumulative (logit) family.
  vector cumulative_logit_log_density(array[] int y, vector mu, vector disc, vector cutpoints) {
    int N = size(y);
    vector[N] k = to_vector(y);
    vector[N] has_top = is_positive(size(cutpoints) + 1 - k);
    vector[N] top = disc .* (cutpoint_at(y, 0, cutpoints) - mu);
    vector[N] below_top = log_inv_logit(top);
    vector[N] has_bottom = is_positive(k - 1);
    vector[N] bottom = disc .* (cutpoint_at(y, -1, cutpoints) - mu);
    vector[N] above_bottom = log_inv_logit(-bottom);
    vector[N] has_both = has_top .* has_bottom;
    vector[N] log_ratio = bottom - top;
    vector[N] log_left = log1m_exp(has_both .* log_ratio - (1 - has_both));
    return has_top .* below_top + has_bottom .* above_bottom + has_both .* log_left;
  }
}
data {
  int<lower=1> N;                            // rows, once those with the same predictors are merged
  int<lower=1> K_side;                       // columns of side
  array[N] int<lower=1> rating;              // the outcome, with its levels numbered from 1
  int<lower=1> N_cell;                       // cells: distinct values of side
  array[N] int<lower=1, upper=N_cell> cell;  // each row's cell
  array[N_cell] int<lower=1, upper=N> cell_row;  // one row of each cell
  // each row's level of side; 1 is the reference
  array[N] int<lower=1, upper=K_side + 1> side_level;
  vector[N] repeats;  // rows that each stands for

  // Numbers in the priors, which stangen computes from the data.
  matrix[3, K_side] b_side_in_cutpoint;  // weight of b_side in the prior of cutpoint

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[1] coefficient_centre;     // about the coefficients' posterior mean
  matrix[1, 1] coefficient_spread;  // about the Cholesky factor of their covariance
  matrix[1, 3] coefficient_tilt;    // how they move with the bounded parameters
  vector[1] coefficient_base;       // where that movement starts
}
parameters {
  ordered[3] cutpoint;       // cutpoints, from lowest to highest
  vector[1] z_coefficients;  // the coefficients, made uncorrelated and of unit scale
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[1] coefficients = coefficient_centre
      + coefficient_spread
      * (z_coefficients + coefficient_base
      + coefficient_tilt * [cutpoint[1], cutpoint[2], cutpoint[3]]');
  vector[K_side] b_side = segment(coefficients, 1, K_side);  // effects of side on rating
}
model {
  vector[N_cell] side_effect = append_row(0, b_side)[side_level[cell_row]];
  vector[N] mu_by_row = side_effect[cell];

  // Default priors
  b_side ~ student_t(3, 0, 2.5);
  // For cutpoint with the predictors at their means, not at zero.
  target += student_t_lpdf(cutpoint + b_side_in_cutpoint * b_side | 3, 0, 2.5);

  // Likelihood
  target += dot_product(repeats,
      cumulative_logit_log_density(rating, mu_by_row, rep_vector(1, N), cutpoint));
}
