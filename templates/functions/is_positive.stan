// 1 where the finite x is above 0, else 0: a mask that selects without a slow branch.
vector is_positive(vector x) {
  return ceil(x ./ (1 + 2 * abs(x)));
}
