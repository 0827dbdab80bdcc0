// As copula_pattern, for three or more intervals. Each but the last two becomes a point, at the
// quantile `latent` of its distribution within the interval given the points before it.
vector copula_pattern_latent(array[] vector low, array[] vector high, array[] vector sides,
                             matrix C, int points, int bounded, vector latent) {
  int K = rows(C);
  int N = rows(high[1]);
  vector[N] total = rep_vector(0, N);
  array[K] vector[N] means = rep_array(total, K);
  array[K] vector[N] scores = high;
  for (j in 1:(K - 2)) {
    vector[N] noise = (high[j] - means[j]) / C[j, j];
    if (j > points) {
      vector[N] u = segment(latent, (j - points - 1) * N + 1, N);
      vector[N] to = j <= bounded ? noise : sides[j] .* (noise + low[j] / C[j, j]);
      vector[N] log_mass;
      vector[N] log_cdf;
      if (j <= bounded) {
        vector[N] from = (low[j] - means[j]) / C[j, j];
        log_mass = log_normal_interval(from, to);
        log_cdf = log_sum_exp(log_Phi(from), log_mass + log(u));
      } else {
        log_mass = log_Phi(to);
        log_cdf = log_mass + log(u);
      }
      noise = sides[j] .* normal_score(log_cdf, log_sum_exp(log_Phi(-to), log_mass + log1m(u)));
      scores[j] = means[j] + C[j, j] * noise;
      // The interval's probability replaces the density that copula_pattern gives a point.
      total += log_mass - 0.5 * (square(scores[j]) - square(noise)) + log(C[j, j]);
    }
    for (k in (j + 1):(K - 2)) {
      means[k] += C[k, j] * noise;
    }
  }
  return total + copula_pattern(low, scores, sides, C, K - 2, max(bounded, K - 2));
}
