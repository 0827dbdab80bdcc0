// Written by stangen for the model:
//
//   # Test items differ in difficulty and discrimination, and people in ability (Birnbaum, 1968).
//   # This is two-parameter item response theory. Standard normal abilities set the scale.
//   # Columns: person, item, correct (0 or 1).
//   correct ~ discrimination * (ability - difficulty)
//   ability ~ 0 + (1|person)
//   difficulty, log(discrimination) ~ 1 + (1|item)
//   sd_person__ability ~ constant(1)
//   difficulty ~ normal(0, 1);  log(discrimination) ~ normal(0, 0.5);  sd_item__* ~ normal(0, 1)
//
// Optimized for speed: precomputed data, rescaled parameters.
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
  int<lower=1> N;                                // rows
  array[N] int<lower=0, upper=1> correct;        // the outcome
  int<lower=1> N_person;                         // levels of person
  array[N] int<lower=1, upper=N_person> person;  // each row's person
  int<lower=1> N_item;                           // levels of item
  array[N] int<lower=1, upper=N_item> item;      // each row's item

  // A rough fit that guides the sampler. Any values here give the same posterior.
  vector[2] coefficient_centre;                     // about the coefficients' posterior mean
  matrix[2, 2] coefficient_spread;                  // about the Cholesky factor of their covariance
  array[2, 2] vector[N_item] item_information;      // what each level's rows say of its effects
  vector[2 * N_item] item_pull;                     // that information times their estimate
  int<lower=1> N_settled;                           // values that the levels are sampled given
  matrix[2 * N_item, N_settled] item_coupling;      // how the pull moves with those
  array[1, 1] vector[N_person] person_information;  // what each level's rows say of its effects
  vector[1 * N_person] person_pull;                 // that information times their estimate
  matrix[1 * N_person, N_settled] person_coupling;  // how the pull moves with those
}
transformed data {
  real sd_person__ability = 1;  // spread of ability across person, fixed by its prior
  matrix[N, 0] no_columns;      // the GLM form is faster, even with no columns
}
parameters {
  real<lower=0> sd_item__difficulty;      // spread of difficulty across item
  real<lower=0> sd_item__discrimination;  // spread of log(discrimination) across item
  vector[2] z_coefficients;               // the coefficients, made uncorrelated and of unit scale
  array[2] vector[N_item] z_item;  // each level's deviations, on the unit scale of their posterior
  // each level's deviations, on the unit scale of their posterior
  array[1] vector[N_person] z_person;
}
transformed parameters {
  // The map is linear, so it needs no Jacobian, and each prior stays on the coefficient itself.
  vector[2] coefficients = coefficient_centre + coefficient_spread * z_coefficients;
  real difficulty = coefficients[1];          // population mean of difficulty
  real log_discrimination = coefficients[2];  // population mean of discrimination, on the log scale
  // Each item's deviations from the population: difficulty, discrimination.
  matrix[N_item, 2] r_item;
  real log_jacobian_item;  // of the map from z_item to them
  {
    vector[2 * N_item] pull = item_pull + item_coupling * z_coefficients;
    matrix[N_item, 3] mapped = adaptive_effects(z_item,
        diag_matrix([sd_item__difficulty, sd_item__discrimination]'), item_information, pull);
    r_item = mapped[:, 1:2];
    log_jacobian_item = sum(mapped[:, 3]);
  }
  // Each person's deviations from the population: ability.
  matrix[N_person, 1] r_person;
  real log_jacobian_person;  // of the map from z_person to them
  {
    vector[1 * N_person] pull = person_pull + person_coupling * z_coefficients;
    // Each deviation's posterior is about normal, with this sd. The Jacobian makes it exact.
    vector[N_person] posterior_scale =
        inv_sqrt(person_information[1, 1] + inv_square(sd_person__ability));
    r_person[:, 1] = posterior_scale .* (posterior_scale .* pull + z_person[1]);
    log_jacobian_person = sum(log(posterior_scale));
  }
}
model {
  vector[N_item] log_discrimination_by_item = log_discrimination + r_item[:, 2];
  vector[N_item] discrimination = exp(log_discrimination_by_item);
  vector[N_item] difficulty_by_item = difficulty + r_item[:, 1];
  vector[N] logit_mu = discrimination[item] .* (r_person[person, 1] - difficulty_by_item[item]);

  // Priors
  difficulty ~ normal(0, 1);
  log_discrimination ~ normal(0, 0.5);
  sd_item__difficulty ~ normal(0, 1);
  sd_item__discrimination ~ normal(0, 1);

  // Group effects
  target += group_effects_lpdf(r_item
      | diag_matrix([sd_item__difficulty, sd_item__discrimination]'));
  target += log_jacobian_item;
  target += normal_lupdf(r_person[:, 1] | 0, sd_person__ability);
  target += log_jacobian_person;

  // Likelihood
  correct ~ bernoulli_logit_glm(no_columns, logit_mu, rep_vector(0, 0));
}
