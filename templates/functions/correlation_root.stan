// A matrix L with L * L' = R, for many R at once: each entry is a vector with one value for each.
// R is exp(A) rescaled to a unit diagonal, where `pairs` fills A above its zero diagonal, row by
// row. So L is exp(A / 2) with rows of length 1: Taylor's series for exp(A / 2048), squared
// 10 times.
array[,] vector correlation_root(array[] vector pairs, int K) {
  int M = rows(pairs[1]);
  array[K, K] vector[M] L = rep_array(rep_vector(0, M), K, K);
  array[K, K] vector[M] X = L;
  int pair = 0;
  for (i in 1:K) {
    for (j in (i + 1):K) {
      pair += 1;
      X[i, j] = pairs[pair] / 2048;
      X[j, i] = X[i, j];
    }
  }
  array[K, K] vector[M] X2 = symmetric_product(X, X);
  for (i in 1:K) {
    for (j in i:K) {
      L[i, j] = i == j ? X2[i, j] / 24 + 0.5 : X2[i, j] / 24 + X[i, j] / 6;
      L[j, i] = L[i, j];
    }
  }
  L = symmetric_product(X2, L);
  for (i in 1:K) {
    L[i, i] += 1;
    for (j in (i + 1):K) {
      L[i, j] += X[i, j];
      L[j, i] = L[i, j];
    }
  }
  for (step in 1:10) {
    L = symmetric_product(L, L);
  }
  for (i in 1:K) {
    L[i] = unit_length(L[i]);
  }
  return L;
}
