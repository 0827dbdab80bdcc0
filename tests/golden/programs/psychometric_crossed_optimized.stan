// Written by stangen for the model:
//
//   # A logistic psychometric function varies by age group, by block and by their pairings.
//   # a is its location, and b its log slope.
//   # Columns: age_group, block, x (the stimulus, here in seconds), k (responses) of n (trials).
//   k | trials(n) ~ exp(b) * (x - a)
//   a, b ~ 1 + (1|age_group) + (1|block) + (1|age_group:block)
//   a ~ normal(0, 0.06);  b ~ normal(3, 1)
//   sd_*__a ~ normal(0, 0.06);  sd_*__b ~ normal(0, 0.5)
//
// Optimized for speed: precomputed data, rescaled parameters.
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

  // Group effects r[j] ~ multi_normal_cholesky(0, S), in a form between centered and non-centered.
  // If level j's log-likelihood were h[j]'r - r'A[j]r / 2, its posterior would be normal with
  // precision C C' = A[j] + inv(S S'), and z would be standard normal. The result holds r and, in a
  // last column, each level's log Jacobian, which makes the posterior exact for any A and h. All
  // levels are computed at once: each vector runs over them.
  matrix adaptive_effects(array[] vector z, matrix S, array[,] vector A, vector h) {
    int K = size(z);
    int J = rows(z[1]);
    matrix[K, K] Q = precision_of(S);
    array[K, K] vector[J] C;
    array[K] vector[J] x;
    matrix[J, K] r;
    vector[J] log_jacobian = rep_vector(0, J);
    for (i in 1:K) {  // factorize, and solve C x = h
      x[i] = segment(h, (i - 1) * J + 1, J);
      for (k in 1:i) {
        vector[J] rest = A[i, k] + Q[i, k];
        for (m in 1:(k - 1)) {
          rest -= C[i, m] .* C[k, m];
        }
        if (k < i) {
          C[i, k] = rest ./ C[k, k];
          x[i] -= C[i, k] .* x[k];
        } else {
          C[i, i] = sqrt(rest);
        }
      }
      x[i] = x[i] ./ C[i, i];
    }
    for (back in 1:K) {  // solve C' r = x + z
      int i = K + 1 - back;
      x[i] += z[i];
      for (m in (i + 1):K) {
        x[i] -= C[m, i] .* x[m];
      }
      x[i] = x[i] ./ C[i, i];
      r[:, i] = x[i];
      log_jacobian -= log(C[i, i]);
    }
    return append_col(r, log_jacobian);
  }

  // Each row of r is multi_normal_cholesky(0, S). The constant is left out.
  real group_effects_lpdf(matrix r, matrix S) {
    return -0.5 * sum(precision_of(S) .* crossprod(r)) - rows(r) * sum(log(diagonal(S)));
  }
}
data {
  int<lower=1> N;                                                  // rows
  array[N] int<lower=0> k_value;                                   // the outcome
  int<lower=1> N_age_group;                                        // levels of age_group
  array[N] int<lower=1, upper=N_age_group> age_group;              // each row's age_group
  int<lower=1> N_block;                                            // levels of block
  array[N] int<lower=1, upper=N_block> block;                      // each row's block
  int<lower=1> N_age_group_block;                                  // levels of age_group:block
  array[N] int<lower=1, upper=N_age_group_block> age_group_block;  // each row's age_group:block
  array[N] int<lower=0> trials;                                    // number of trials
  int<lower=1> N_cell;  // cells: distinct values of age_group and block
  array[N] int<lower=1, upper=N_cell> cell;                        // each row's cell
  array[N_cell] int<lower=1, upper=N> cell_row;                    // one row of each cell
  vector[N] x;                                                     // column of the data

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[2] coefficient_centre;                // about the coefficients' posterior mean
  matrix[2, 2] coefficient_spread;             // about the Cholesky factor of their covariance
  int<lower=1> N_joint;                        // coefficients and group effects sampled jointly
  matrix[N_joint, N_joint] joint_information;  // what the data says of them
  vector[N_joint] joint_pull;                  // that information times their estimate
  // what each level's rows say of its effects
  array[2, 2] vector[N_age_group_block] age_group_block_information;
  vector[2 * N_age_group_block] age_group_block_pull;  // that information times their estimate
  int<lower=1> N_settled;                              // values that the levels are sampled given
  // how the pull moves with those
  matrix[2 * N_age_group_block, N_settled] age_group_block_coupling;
}
parameters {
  real<lower=0> sd_age_group__a;        // spread of a across age_group
  real<lower=0> sd_age_group__b;        // spread of b across age_group
  real<lower=0> sd_block__a;            // spread of a across block
  real<lower=0> sd_block__b;            // spread of b across block
  real<lower=0> sd_age_group_block__a;  // spread of a across age_group:block
  real<lower=0> sd_age_group_block__b;  // spread of b across age_group:block
  vector[N_joint] z_joint;              // the jointly sampled values, on a unit scale
  // each level's deviations, on the unit scale of their posterior
  array[2] vector[N_age_group_block] z_age_group_block;
}
transformed parameters {
  // The coefficients and the effects of block, age_group, sampled together so that no ridge joins
  // them.
  vector[N_joint] joint;
  matrix[N_block, 2] r_block;          // deviations from the population: a, b
  matrix[N_age_group, 2] r_age_group;  // deviations from the population: a, b
  real log_jacobian_joint;             // of the map from z_joint to them
  {
    matrix[2, 2] S_block = diag_matrix([sd_block__a, sd_block__b]');
    matrix[2, 2] S_age_group = diag_matrix([sd_age_group__a, sd_age_group__b]');
    matrix[N_joint, N_joint] joint_precision = joint_information;
    joint_precision = with_group_precision(joint_precision, S_block, 3, N_block);
    joint_precision =
        with_group_precision(joint_precision, S_age_group, 3 + 2 * N_block, N_age_group);
    matrix[N_joint, N_joint] precision_root = cholesky_decompose(joint_precision);
    joint = adaptive_vector(z_joint, precision_root, joint_pull);
    log_jacobian_joint = -sum(log(diagonal(precision_root)));
    r_block = to_matrix(segment(joint, 3, 2 * N_block), N_block, 2);
    r_age_group = to_matrix(segment(joint, 3 + 2 * N_block, 2 * N_age_group), N_age_group, 2);
  }
  vector[2] coefficients = coefficient_centre + coefficient_spread * head(joint, 2);
  real a = coefficients[1];  // population mean of a
  real b = coefficients[2];  // population mean of b
  // Each age_group:block's deviations from the population: a, b.
  matrix[N_age_group_block, 2] r_age_group_block;
  real log_jacobian_age_group_block;  // of the map from z_age_group_block to them
  {
    vector[2 * N_age_group_block] pull = age_group_block_pull + age_group_block_coupling * joint;
    matrix[N_age_group_block, 3] mapped = adaptive_effects(z_age_group_block,
        diag_matrix([sd_age_group_block__a, sd_age_group_block__b]'), age_group_block_information,
        pull);
    r_age_group_block = mapped[:, 1:2];
    log_jacobian_age_group_block = sum(mapped[:, 3]);
  }
}
model {
  vector[N_age_group] b_by_age_group = b + r_age_group[:, 2];
  vector[N_cell] b_by_cell = b_by_age_group[age_group[cell_row]] + r_block[block[cell_row], 2]
      + r_age_group_block[age_group_block[cell_row], 2];
  vector[N_age_group] a_by_age_group = a + r_age_group[:, 1];
  vector[N_cell] a_by_cell = a_by_age_group[age_group[cell_row]] + r_block[block[cell_row], 1]
      + r_age_group_block[age_group_block[cell_row], 1];
  vector[N] logit_mu = exp(b_by_cell)[cell] .* (x - a_by_cell[cell]);

  // Priors
  a ~ normal(0, 0.06);
  b ~ normal(3, 1);
  sd_age_group__a ~ normal(0, 0.06);
  sd_age_group__b ~ normal(0, 0.5);
  sd_block__a ~ normal(0, 0.06);
  sd_block__b ~ normal(0, 0.5);
  sd_age_group_block__a ~ normal(0, 0.06);
  sd_age_group_block__b ~ normal(0, 0.5);

  // Group effects
  target += group_effects_lpdf(r_block | diag_matrix([sd_block__a, sd_block__b]'));
  target += group_effects_lpdf(r_age_group | diag_matrix([sd_age_group__a, sd_age_group__b]'));
  target += log_jacobian_joint;
  target += group_effects_lpdf(r_age_group_block
      | diag_matrix([sd_age_group_block__a, sd_age_group_block__b]'));
  target += log_jacobian_age_group_block;

  // Likelihood
  k_value ~ binomial_logit(trials, logit_mu);
}
