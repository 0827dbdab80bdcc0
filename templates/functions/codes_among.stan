// Each value's place among the levels, counted from `first`.
array[] int codes_among(vector x, vector levels, int first) {
  array[rows(x)] int codes = rep_array(first - 1, rows(x));
  for (n in 1:rows(x)) {
    for (k in 1:rows(levels)) {
      if (x[n] == levels[k]) {
        codes[n] = first + k - 1;
      }
    }
    if (codes[n] < first) {
      reject("The value ", x[n], " is none of the levels ", levels, ".");
    }
  }
  return codes;
}
