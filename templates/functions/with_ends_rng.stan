// Each row's value, or with the given probabilities 0 or 1 in its place.
vector with_ends_rng(vector value, vector p_zero, vector p_one) {
  int N = rows(p_zero);
  vector[N] u = to_vector(uniform_rng(zeros_vector(N), 1));
  vector[N] is_one = is_positive(p_one - u);
  vector[N] is_between = is_positive(1 - p_zero - u) - is_one;
  return is_one + is_between .* value;
}
