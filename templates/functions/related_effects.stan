// adaptive_effects, where the noise along each axis is `noise` times what A and h assume.
matrix related_effects(array[] vector z, matrix S, array[,] vector A, vector h, vector noise) {
  int K = size(z);
  int J = rows(noise);
  array[K, K] vector[J] A_now;
  vector[K * J] h_now;
  for (i in 1:K) {
    h_now[((i - 1) * J + 1):(i * J)] = segment(h, (i - 1) * J + 1, J) ./ noise;
    for (k in 1:K) {
      A_now[i, k] = A[i, k] ./ noise;
    }
  }
  return adaptive_effects(z, S, A_now, h_now);
}
