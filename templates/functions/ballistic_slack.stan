// Above 0 if no row's range of drifts is narrow or far out, so that an lba's plain forms hold.
real ballistic_slack(vector time, vector drift, vector threshold, vector start, vector sd) {
  vector[rows(time)] spread = time .* sd;
  vector[rows(time)] pull = drift ./ sd;
  real farthest = fmax(max((threshold - start) ./ spread - pull), fmax(max(pull), -min(pull)));
  return fmin(24 - farthest, min(start ./ spread) - 1.5e-5);
}
