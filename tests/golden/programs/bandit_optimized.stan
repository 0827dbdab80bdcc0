// Written by stangen for the model:
//
//   # A delta rule learns the value of each arm of a bandit (Rescorla and Wagner, 1972).
//   # alpha is the learning rate, and beta the inverse temperature.
//   # Columns: subject, trial, choice (the arm: 1, 2, ...), reward (0 or 1).
//   choice ~ categorical(softmax(beta*q))
//   sequence trial | subject
//   state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
//   logit(alpha), log(beta) ~ 1 + (1|p|subject)
//   log(beta) ~ normal(0, 1)
//   reward ~ bernoulli(ifelse(choice == 1, 0.8, 0.2))  # the task: simulated, never scored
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
  int<lower=1> N;                                  // rows, sorted by position in their sequence
  int<lower=1> N_subject;                          // levels of subject
  array[N] int<lower=1, upper=N_subject> subject;  // each row's subject
  int<lower=1> N_steps;                            // rows in the longest sequence
  array[N] int<lower=1, upper=N> step_rows;        // the rows, by position in their sequence
  array[N_steps] int<lower=1> step_first;          // where each position starts among them
  array[N_steps] int<lower=1> step_count;          // how many sequences reach it
  array[N] int<lower=1> q_choice_source;           // where each row finds q[choice] in q_history
  vector[N] reward;                                // column of the data
  int<lower=1> K_choice;                           // levels of choice
  array[K_choice, N] int<lower=1> q_source;        // where each row finds q in q_history
  array[N] int choice_is_second;                   // choice - 1

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[2] coefficient_centre;                       // about the coefficients' posterior mean
  matrix[2, 2] coefficient_spread;  // about the Cholesky factor of their covariance
  array[2, 2] vector[N_subject] subject_information;  // what each level's rows say of its effects
  vector[2 * N_subject] subject_pull;                 // that information times their estimate
  int<lower=1> N_settled;                             // values that the levels are sampled given
  matrix[2 * N_subject, N_settled] subject_coupling;  // how the pull moves with those
}
transformed data {
  matrix[N, 0] no_columns;  // the GLM form is faster, even with no columns
}
parameters {
  real<lower=0> sd_subject__alpha;    // spread of logit(alpha) across subject
  real<lower=0> sd_subject__beta;     // spread of log(beta) across subject
  cholesky_factor_corr[2] L_subject;  // Cholesky factor of the correlations of alpha, beta
  vector[2] z_coefficients;           // the coefficients, made uncorrelated and of unit scale
  // each level's deviations, on the unit scale of their posterior
  array[2] vector[N_subject] z_subject;
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[2] coefficients = coefficient_centre + coefficient_spread * z_coefficients;
  real logit_alpha = coefficients[1];  // population mean of alpha, on the logit scale
  real log_beta = coefficients[2];     // population mean of beta, on the log scale
  // Each subject's deviations from the population: alpha, beta.
  matrix[N_subject, 2] r_subject;
  real log_jacobian_subject;  // of the map from z_subject to them
  {
    vector[2 * N_subject] pull = subject_pull + subject_coupling * z_coefficients;
    matrix[N_subject, 3] mapped = adaptive_effects(z_subject,
        diag_pre_multiply([sd_subject__alpha, sd_subject__beta]', L_subject), subject_information,
        pull);
    r_subject = mapped[:, 1:2];
    log_jacobian_subject = sum(mapped[:, 3]);
  }
}
model {
  vector[N] q_choice;  // q[choice], before each row's events
  vector[N_subject] logit_alpha_by_subject = logit_alpha + r_subject[:, 1];
  vector[N_subject] alpha = inv_logit(logit_alpha_by_subject);
  // Every value of q: each row's update, and at the end its start.
  vector[N + 1] q_history = rep_vector(0, N + 1);
  // All sequences step together, one position at a time.
  for (t in 1:N_steps) {
    array[step_count[t]] int now = segment(step_rows, step_first[t], step_count[t]);
    q_choice[now] = q_history[q_choice_source[now]];
    q_history[now] = q_choice[now] + alpha[subject[now]] .* (reward[now] - q_choice[now]);
  }
  array[K_choice] vector[N] q;  // q, before each row's events
  for (k in 1:K_choice) {
    q[k] = q_history[q_source[k]];
  }
  vector[N_subject] log_beta_by_subject = log_beta + r_subject[:, 2];
  vector[N_subject] beta = exp(log_beta_by_subject);
  array[K_choice] vector[N] logit_mu;
  for (k in 1:K_choice) {
    logit_mu[k] = beta[subject] .* q[k];
  }

  // Priors
  log_beta ~ normal(0, 1);

  // Default priors
  logit_alpha ~ normal(0, 1.5);
  sd_subject__alpha ~ normal(0, 1);
  sd_subject__beta ~ normal(0, 1);
  L_subject ~ lkj_corr_cholesky(2);

  // Group effects
  target += group_effects_lpdf(r_subject
      | diag_pre_multiply([sd_subject__alpha, sd_subject__beta]', L_subject));
  target += log_jacobian_subject;

  // Likelihood
  choice_is_second ~ bernoulli_logit_glm(no_columns, logit_mu[2] - logit_mu[1], rep_vector(0, 0));
}
generated quantities {
  matrix[2, 2] cor_subject = multiply_lower_tri_self_transpose(L_subject);  // correlations
}
