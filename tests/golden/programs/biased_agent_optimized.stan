// Written by stangen for the model:
//
//   # Agents that each favour one side, whatever has happened before.
//   # Columns: agent, choice (0 or 1).
//   choice ~ bias + (1|agent)
//   bias ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
//
// Optimized for speed: precomputed data, merged rows, rescaled parameters.
// For the plain program, which has the same posterior, use optimize=False or --no-optimize.

functions {
  // The inverse of the covariance S S'.
  matrix precision_of(matrix S) {
    return crossprod(mdivide_left_tri_low(S, diag_matrix(rep_vector(1, rows(S)))));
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
  int<lower=1> N;                    // rows, once those with the same predictors are merged
  int<lower=1> N_agent;              // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
  array[N] int<lower=0> choice_sum;  // the sum of choice
  array[N] int<lower=0> trials;      // out of how many trials

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[1] coefficient_centre;                   // about the coefficients' posterior mean
  matrix[1, 1] coefficient_spread;                // about the Cholesky factor of their covariance
  array[1, 1] vector[N_agent] agent_information;  // what each level's rows say of its effects
  vector[1 * N_agent] agent_pull;                 // that information times their estimate
  int<lower=1> N_settled;                         // values that the levels are sampled given
  matrix[1 * N_agent, N_settled] agent_coupling;  // how the pull moves with those
}
parameters {
  real<lower=0> sd_agent__bias;  // spread of bias across agent
  vector[1] z_coefficients;      // the coefficients, made uncorrelated and of unit scale
  // each level's deviations, on the unit scale of their posterior
  array[1] vector[N_agent] z_agent;
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[1] coefficients = coefficient_centre + coefficient_spread * z_coefficients;
  real bias = coefficients[1];  // population mean of bias
  // Each agent's deviations from the population: bias.
  matrix[N_agent, 1] r_agent;
  real log_jacobian_agent;  // of the map from z_agent to them
  {
    vector[1 * N_agent] pull = agent_pull + agent_coupling * z_coefficients;
    matrix[N_agent, 2] mapped =
        adaptive_effects(z_agent, diag_matrix([sd_agent__bias]'), agent_information, pull);
    r_agent = mapped[:, 1:1];
    log_jacobian_agent = sum(mapped[:, 2]);
  }
}
model {
  vector[N_agent] bias_by_agent = bias + r_agent[:, 1];

  // Priors
  bias ~ normal(0, 1);
  sd_agent__bias ~ normal(0, 0.5);

  // Group effects
  target += group_effects_lpdf(r_agent | diag_matrix([sd_agent__bias]'));
  target += log_jacobian_agent;

  // Likelihood
  choice_sum ~ binomial_logit(trials, bias_by_agent[agent]);
}
