// Rescales many vectors at once: each entry of x has one value for each.
array[] vector unit_length(array[] vector x) {
  vector[rows(x[1])] scale = inv_sqrt(dot_entries(x, x));
  array[size(x)] vector[rows(x[1])] unit;
  for (k in 1:size(x)) {
    unit[k] = x[k] .* scale;
  }
  return unit;
}
