// Each group's sum. `sorted` lists the rows by group, and `ends` where each group's rows end there.
vector sums_by_group(vector x, array[] int sorted, array[] int ends) {
  vector[rows(x)] in_order = x[sorted];
  vector[size(ends)] sums;
  sums[1] = sum(in_order[1:ends[1]]);
  for (j in 2:size(ends)) {
    sums[j] = sum(in_order[(ends[j - 1] + 1):ends[j]]);
  }
  return sums;
}
