// The Gaussian copula's term, summed over rows: the log copula density of a row's points plus the
// log probability of its intervals given them. `low` and `high` bound the normal scores, and L is
// the Cholesky factor of their correlations. Rows of one pattern are computed together.
// A row takes one uniform from `latent` for each interval beyond two.
real gaussian_copula(array[] vector low, array[] vector high, matrix L, vector latent,
                     array[] vector sides, array[] int sorted_rows,
                     array[,] int outcomes, array[,] int counts) {
  real total = 0;
  int used = 0;
  for (p in 1:size(counts)) {
    array[counts[p, 2]] int r = segment(sorted_rows, counts[p, 1], counts[p, 2]);
    array[counts[p, 5]] int o = outcomes[p, 1:counts[p, 5]];
    matrix[size(o), size(o)] C = cholesky_decompose(tcrossprod(L[o]));
    int needed = (size(o) - counts[p, 3] - 2) * size(r);
    if (needed > 0) {
      total += sum(copula_pattern_latent(low[o, r], high[o, r], sides[o, r], C, counts[p, 3],
                                         counts[p, 4], segment(latent, used + 1, needed)));
      used += needed;
    } else {
      total += sum(copula_pattern(low[o, r], high[o, r], sides[o, r], C, counts[p, 3],
                                  counts[p, 4]));
    }
  }
  return total;
}
