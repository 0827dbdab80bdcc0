// As log_lba_density, by its plain form where that holds on every row.
vector quick_log_lba_density(vector time, vector drift, vector threshold, vector start, vector sd) {
  int N = rows(time);
  vector[N] log_p;
  real slack = ballistic_slack(time, drift, threshold, start, sd);
  // One pass. stanli is slow on vectors under an `if`, unless that is in an outermost `while`.
  while (slack != positive_infinity()) {
    if (slack > 0) {
      vector[N] unit = sqrt(0.5) ./ sd;
      vector[N] rate = unit ./ time;
      vector[N] width = start .* rate;
      vector[N] half = 0.5 * width;
      vector[N] zero = -unit .* drift;
      vector[N] middle = threshold .* rate - half + zero;
      vector[N] side = 2 * is_positive(middle) - 1;
      vector[N] inner = side .* middle - half;
      vector[N] outer = inner + width;
      vector[N] moment = side .* (exp(-square(inner)) - exp(-square(outer))) / sqrt(pi())
                         - zero .* (erfc(inner) - erfc(outer));
      log_p = log(moment ./ (erfc(zero) .* width .* time));
    } else {
      log_p = log_lba_density(time, drift, threshold, start, sd);
    }
    slack = positive_infinity();
  }
  return log_p;
}
