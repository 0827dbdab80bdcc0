// Written by stangen for the model:
//
//   # An agent in matching pennies remembers its opponent's choices, with partial pooling.
//   # Columns: agent, trial, choice (0 or 1), other (the opponent's choice).
//   choice ~ bias + beta*logit(memory) + (1+beta|agent)
//   sequence trial | agent
//   state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
//   bias, beta ~ normal(0, 1);  sd_* ~ normal(0, 0.3);  cor_agent ~ lkj(2)
//
// Optimized for speed: precomputed data, rescaled parameters, vectorized states.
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
  int<lower=1> N;                              // rows
  array[N] int<lower=0, upper=1> choice;       // the outcome
  int<lower=1> N_agent;                        // levels of agent
  array[N] int<lower=1, upper=N_agent> agent;  // each row's agent
  int<lower=1> N_steps;                        // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;    // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;      // where each position starts among them
  array[N_steps] int<lower=1> step_count;      // how many sequences reach it
  array[N] int<lower=1> memory_source;         // where each row finds memory in memory_history
  vector[N] other;                             // column of the data
  vector[N] position;                          // position()

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[2] coefficient_centre;                   // about the coefficients' posterior mean
  matrix[2, 2] coefficient_spread;                // about the Cholesky factor of their covariance
  array[2, 2] vector[N_agent] agent_information;  // what each level's rows say of its effects
  vector[2 * N_agent] agent_pull;                 // that information times their estimate
  int<lower=1> N_settled;                         // values that the levels are sampled given
  matrix[2 * N_agent, N_settled] agent_coupling;  // how the pull moves with those
}
transformed data {
  vector[N] memory;  // memory, before each row's events
  // Every value of memory: each row's update, and at the end its start.
  vector[N + 1] memory_history = rep_vector(0.5, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    memory[now] = memory_history[memory_source[now]];
    memory_history[now] =
        fmin(fmax(memory[now] + (other[now] - memory[now]) ./ position[now], 0.01), 0.99);
  }
  vector[N] logit_memory = logit(memory);
  matrix[N, 0] no_columns;  // the GLM form is faster, even with no columns
}
parameters {
  real<lower=0> sd_agent__bias;     // spread of bias across agent
  real<lower=0> sd_agent__beta;     // spread of beta across agent
  cholesky_factor_corr[2] L_agent;  // Cholesky factor of the correlations of bias, beta
  vector[2] z_coefficients;         // the coefficients, made uncorrelated and of unit scale
  // each level's deviations, on the unit scale of their posterior
  array[2] vector[N_agent] z_agent;
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[2] coefficients = coefficient_centre + coefficient_spread * z_coefficients;
  real bias = coefficients[1];  // population mean of bias
  real beta = coefficients[2];  // population mean of beta
  // Each agent's deviations from the population: bias, beta.
  matrix[N_agent, 2] r_agent;
  real log_jacobian_agent;  // of the map from z_agent to them
  {
    vector[2 * N_agent] pull = agent_pull + agent_coupling * z_coefficients;
    matrix[N_agent, 3] mapped = adaptive_effects(z_agent,
        diag_pre_multiply([sd_agent__bias, sd_agent__beta]', L_agent), agent_information, pull);
    r_agent = mapped[:, 1:2];
    log_jacobian_agent = sum(mapped[:, 3]);
  }
}
model {
  vector[N_agent] bias_by_agent = bias + r_agent[:, 1];
  vector[N_agent] beta_by_agent = beta + r_agent[:, 2];
  vector[N] logit_mu = bias_by_agent[agent] + beta_by_agent[agent] .* logit_memory;

  // Priors
  bias ~ normal(0, 1);
  beta ~ normal(0, 1);
  sd_agent__bias ~ normal(0, 0.3);
  sd_agent__beta ~ normal(0, 0.3);
  L_agent ~ lkj_corr_cholesky(2);

  // Group effects
  target += group_effects_lpdf(r_agent
      | diag_pre_multiply([sd_agent__bias, sd_agent__beta]', L_agent));
  target += log_jacobian_agent;

  // Likelihood
  choice ~ bernoulli_logit_glm(no_columns, logit_mu, rep_vector(0, 0));
}
generated quantities {
  matrix[2, 2] cor_agent = multiply_lower_tri_self_transpose(L_agent);  // correlations
}
