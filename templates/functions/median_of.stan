// The middle value, or the mean of the middle two.
real median_of(vector x) {
  vector[rows(x)] sorted = sort_asc(x);
  return (sorted[(rows(x) + 1) %/% 2] + sorted[rows(x) %/% 2 + 1]) / 2;
}
