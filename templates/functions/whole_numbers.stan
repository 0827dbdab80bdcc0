// Whole numbers as integers, by bisection, since not every engine has to_int().
array[] int whole_numbers(vector x) {
  array[rows(x)] int found = rep_array(-1073741823, rows(x));
  for (n in 1:rows(x)) {
    int stride = 1073741824;
    while (stride > 0) {
      if (found[n] + stride <= x[n]) {
        found[n] += stride;
      }
      stride = stride %/% 2;
    }
  }
  return found;
}
