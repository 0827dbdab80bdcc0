// The Gaussian copula's term for each row: the log copula density of its points plus the log
// probability of its intervals (at most two) given them. `low` and `high` bound the normal
// scores, and L is the Cholesky factor of their correlations. Rows are taken pattern by pattern.
vector gaussian_copula_exact(array[] vector low, array[] vector high, matrix L,
                             array[] vector sides, array[] int sorted_rows,
                             array[,] int outcomes, array[,] int counts) {
  vector[size(sorted_rows)] terms = rep_vector(0, size(sorted_rows));
  for (p in 1:size(counts)) {
    array[counts[p, 2]] int r = segment(sorted_rows, counts[p, 1], counts[p, 2]);
    array[counts[p, 5]] int o = outcomes[p, 1:counts[p, 5]];
    terms[r] = copula_pattern(low[o, r], high[o, r], sides[o, r],
                              cholesky_decompose(tcrossprod(L[o])), counts[p, 3], counts[p, 4]);
  }
  return terms;
}
