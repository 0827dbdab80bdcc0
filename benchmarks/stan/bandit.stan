// The bandit model as tutorials write it: non-centered, with one step of a loop for each trial.
data {
  int<lower=1> J;
  int<lower=1> T;
  array[J, T] int<lower=1, upper=2> choice;
  array[J, T] real reward;
}
parameters {
  real logit_alpha;
  real log_beta;
  vector<lower=0>[2] tau;
  cholesky_factor_corr[2] L;
  matrix[2, J] z;
}
model {
  matrix[2, J] r = diag_pre_multiply(tau, L) * z;
  logit_alpha ~ normal(0, 1.5);
  log_beta ~ normal(0, 1);
  tau ~ normal(0, 1);
  L ~ lkj_corr_cholesky(2);
  to_vector(z) ~ std_normal();
  for (j in 1:J) {
    real alpha = inv_logit(logit_alpha + r[1, j]);
    real beta = exp(log_beta + r[2, j]);
    vector[2] q = rep_vector(0, 2);
    for (t in 1:T) {
      choice[j, t] ~ categorical_logit(beta * q);
      q[choice[j, t]] += alpha * (reward[j, t] - q[choice[j, t]]);
    }
  }
}
