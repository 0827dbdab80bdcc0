// 1 where x is above 0, else 0: a mask that selects without a slow branch.
// It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
vector is_positive(vector x) {
  return ceil(1e-300 * x);
}
