// X * Y for many pairs of symmetric matrices that commute: each entry has one value for each pair.
array[,] vector symmetric_product(array[,] vector X, array[,] vector Y) {
  int K = size(X);
  array[K, K] vector[rows(X[1, 1])] product;
  for (i in 1:K) {
    for (j in i:K) {
      product[i, j] = dot_entries(X[i], Y[j]);
      product[j, i] = product[i, j];
    }
  }
  return product;
}
