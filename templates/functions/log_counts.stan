// Each row's sum over the levels of log(weight^count / count!).
// log_probability() gives -1e300 for a weight of 0. A count there is impossible.
vector log_counts(array[] vector counts, array[] vector log_weights) {
  vector[rows(counts[1])] total = counts[1] .* log_weights[1] - lgamma(counts[1] + 1);
  for (k in 2:size(counts)) {
    total += counts[k] .* log_weights[k] - lgamma(counts[k] + 1);
  }
  return total + log1m(is_above_zero(-1e200 - total));
}
