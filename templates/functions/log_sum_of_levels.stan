// Each row's log_sum_exp, from one vector for each level.
vector log_sum_of_levels(array[] vector values) {
  vector[rows(values[1])] total = values[1];
  for (k in 2:size(values)) {
    total = log_sum_exp(total, values[k]);
  }
  return total;
}
