// Many dot products at once: each entry of x and y is a vector with one value for each.
vector dot_entries(array[] vector x, array[] vector y) {
  vector[rows(x[1])] total = x[1] .* y[1];
  for (k in 2:size(x)) {
    total += x[k] .* y[k];
  }
  return total;
}
