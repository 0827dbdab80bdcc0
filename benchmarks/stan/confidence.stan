// The confidence model by data augmentation: each discrete value gets a latent uniform that
// places it within its step of the CDF, and the Gaussian copula joins the three normal scores.
data {
  int<lower=1> N;
  vector[N] stimulus;
  array[N] int<lower=0, upper=1> choice;
  vector<lower=0>[N] rt;
  vector<lower=0, upper=1>[N] confidence;
  int<lower=0> N_ends;  // ratings of exactly 0 or 1
  array[N] int<lower=0, upper=N_ends> end_number;
}
transformed data {
  vector[N] correct;
  for (n in 1:N) {
    correct[n] = choice[n] == (stimulus[n] > 0);
  }
}
parameters {
  real alpha;
  real log_noise;
  real logit_lapse;
  real rt0;
  real rt1;
  real c0;
  real c1;
  real c2;
  real c3;
  real<lower=0> sigma_rt;
  real<lower=0, upper=min(rt)> ndt_rt;
  real<lower=0> phi_confidence;
  ordered[2] cutpoint;
  cholesky_factor_corr[3] L;
  vector<lower=0, upper=1>[N] u_choice;
  vector<lower=0, upper=1>[N_ends] u_end;
}
model {
  real lapse = inv_logit(logit_lapse) / 2;
  vector[N] p = lapse + (1 - 2 * lapse) * Phi((stimulus - alpha) / exp(log_noise));
  vector[N] H = -p .* log(p) - (1 - p) .* log1m(p);
  vector[N] mu_rt = rt0 + rt1 * H;
  vector[N] eta = c0 + c1 * H + c2 * correct + c3 * H .* correct;
  vector[N] p_zero = inv_logit(cutpoint[1] - eta);
  vector[N] p_one = inv_logit(eta - cutpoint[2]);
  vector[N] a = phi_confidence * inv_logit(eta);
  vector[N] b = phi_confidence - a;
  matrix[3, N] z;

  alpha ~ normal(0, 1);
  log_noise ~ normal(0, 2);
  logit_lapse ~ normal(-3, 1);
  [rt0, rt1, c0, c1, c2, c3] ~ normal(0, 2);
  sigma_rt ~ normal(0, 1);
  ndt_rt ~ normal(0.2, 0.1);
  phi_confidence ~ gamma(2, 0.2);
  cutpoint ~ normal(0, 3);
  L ~ lkj_corr_cholesky(2);

  choice ~ bernoulli(p);
  target += lognormal_lpdf(rt - ndt_rt | mu_rt, sigma_rt);
  z[2] = ((log(rt - ndt_rt) - mu_rt) / sigma_rt)';
  for (n in 1:N) {
    if (choice[n] == 1) {
      z[1, n] = inv_Phi(1 - p[n] + p[n] * u_choice[n]);
    } else {
      z[1, n] = inv_Phi((1 - p[n]) * u_choice[n]);
    }
    if (confidence[n] == 0) {
      target += log(p_zero[n]);
      z[3, n] = inv_Phi(p_zero[n] * u_end[end_number[n]]);
    } else if (confidence[n] == 1) {
      target += log(p_one[n]);
      z[3, n] = inv_Phi(1 - p_one[n] + p_one[n] * u_end[end_number[n]]);
    } else {
      real between = 1 - p_zero[n] - p_one[n];
      target += log(between) + beta_lpdf(confidence[n] | a[n], b[n]);
      z[3, n] = inv_Phi(p_zero[n] + between * beta_cdf(confidence[n] | a[n], b[n]));
    }
  }
  target += 0.5 * (dot_self(to_vector(z)) - dot_self(to_vector(mdivide_left_tri_low(L, z))))
            - N * sum(log(diagonal(L)));
}
generated quantities {
  matrix[3, 3] R = multiply_lower_tri_self_transpose(L);
}
