// An lba's highest starting point, as it is, if that is possible.
vector checked_start(vector start, vector threshold) {
  real room = min(start .* (threshold - start));
  if (room < 0) {
    reject("The start of an lba must lie between 0 and its threshold.");
  }
  return start;
}
