// 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
vector is_above_zero(vector x) {
  return ceil(x ./ (1 + 2 * abs(x)));
}
