// The copula's term for rows of one pattern, with C the Cholesky factor of their K outcomes.
// Outcomes up to `points` are points, those up to `bounded` have two bounds, and the rest have
// one, which `sides` mirrors into an upper bound. At most two are not points.
vector copula_pattern(array[] vector low, array[] vector high, array[] vector sides, matrix C,
                      int points, int bounded) {
  int K = rows(C);
  int N = rows(high[1]);
  if (K > points + 2) {
    reject("A row with more than two intervals needs latent uniforms.");
  }
  vector[N] total = rep_vector(0, N);
  array[K] vector[N] means = rep_array(total, K);  // of each score, given the points before it
  for (j in 1:points) {
    vector[N] noise = (high[j] - means[j]) / C[j, j];
    total += 0.5 * (square(high[j]) - square(noise)) - log(C[j, j]);
    for (k in (j + 1):K) {
      means[k] += C[k, j] * noise;
    }
  }
  if (K > points) {
    // The intervals, standardized given the points.
    array[K - points] vector[N] from;
    array[K - points] vector[N] to;
    real spread;
    for (j in (points + 1):K) {
      vector[N] edge = j <= bounded ? high[j] : low[j] + high[j];
      spread = sqrt(dot_self(C[j, (points + 1):j]));
      from[j - points] = (low[j] - means[j]) / spread;
      to[j - points] = sides[j] .* (edge - means[j]) / spread;
    }
    if (K == points + 1) {
      total += bounded == K ? log_normal_interval(from[1], to[1]) : log_Phi(to[1]);
    } else {
      vector[N] rho = sides[K - 1] .* sides[K] * (C[K, K - 1] / spread);
      total += bounded > points
               ? log_normal_rectangle(from[1], to[1], from[2], to[2], rho, bounded == K)
               : log_Phi2(to[1], to[2], rho);
    }
  }
  return total;
}
