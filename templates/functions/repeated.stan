// The rows' values, laid end to end once for each cutpoint.
vector repeated(vector x, int cuts) {
  return to_vector(rep_matrix(x, cuts));
}
