// The value with half of the weight on each side, or the middle of a gap that has.
real weighted_median(vector x, vector weight) {
  array[rows(x)] int order = sort_indices_asc(x);
  vector[rows(x)] share = cumulative_sum(weight[order]) / sum(weight);
  int first = 1;
  int last = 1;
  for (n in 1:rows(x)) {
    first += share[n] < 0.5 - 1e-9;
    last += share[n] < 0.5 + 1e-9;
  }
  return (x[order[first]] + x[order[last]]) / 2;
}
