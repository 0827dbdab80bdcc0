// Each row's cutpoint number y + shift among its group's, or the nearest one that exists.
vector own_cutpoint_at(array[] int y, int shift, vector cutpoints, array[] int sizes,
                       array[] int group) {
  int last = max(sizes);
  matrix[size(sizes), last] table = cutpoints_by_group(cutpoints, sizes);
  vector[size(y)] found;
  for (n in 1:size(y)) {
    found[n] = table[group[n], min(max(y[n] + shift, 1), last)];
  }
  return found;
}
