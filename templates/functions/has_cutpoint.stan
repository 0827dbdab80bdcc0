// 1 on each row whose group has a first cutpoint, then on each that has a second, and so on.
vector has_cutpoint(array[] int sizes, array[] int group, int cuts) {
  vector[size(group)] own = to_vector(sizes)[group];
  matrix[size(group), cuts] has;
  for (k in 1:cuts) {
    has[:, k] = is_positive(own - k + 1);
  }
  return to_vector(has);
}
