// The Cholesky factor of (L * L')[o, o] on some rows. Row n has the values cells[n] of L's entries.
// Gram-Schmidt keeps its digits where correlations are near -1 or 1. It runs on the cells or on
// the rows, whichever are fewer.
array[,] vector cholesky_by_row(array[,] vector L, array[] int o, array[] int cells) {
  int K = size(o);
  int D = size(L);
  int by_cell = rows(L[1, 1]) <= size(cells);
  int M = by_cell ? rows(L[1, 1]) : size(cells);
  array[K, D] vector[M] rest;  // of each row of L, what the earlier ones leave
  for (j in 1:K) {
    for (d in 1:D) {
      vector[rows(L[1, 1])] entry = L[o[j], d];
      rest[j, d] = by_cell ? entry : entry[cells];
    }
  }
  array[K, K] vector[size(cells)] C = rep_array(rep_vector(0, size(cells)), K, K);
  for (j in 1:K) {
    vector[M] norm = sqrt(dot_entries(rest[j], rest[j]));
    C[j, j] = by_cell ? norm[cells] : norm;
    for (k in (j + 1):K) {
      vector[M] along = dot_entries(rest[k], rest[j]) ./ norm;
      vector[M] share = along ./ norm;
      C[k, j] = by_cell ? along[cells] : along;
      for (d in 1:D) {
        rest[k, d] -= share .* rest[j, d];
      }
    }
  }
  return C;
}
