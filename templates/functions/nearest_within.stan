// The value nearest to x that is within `radius` of `center`.
vector nearest_within(vector x, vector center, vector radius) {
  vector[rows(x)] gap = x - center;
  return center + 0.5 * (abs(gap + radius) - abs(gap - radius));
}
