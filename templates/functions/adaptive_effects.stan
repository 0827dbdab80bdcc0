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
