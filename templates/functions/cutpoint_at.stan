// Each row's cutpoint number y + shift, or the nearest one that exists.
vector cutpoint_at(array[] int y, int shift, vector cutpoints) {
  int last = rows(cutpoints);
  vector[size(y)] found;
  for (n in 1:size(y)) {
    found[n] = cutpoints[min(max(y[n] + shift, 1), last)];
  }
  return found;
}
