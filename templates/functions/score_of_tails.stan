// The normal score from two finite log tails, which need not add up to 1. A value with nothing on
// one side, such as a limit that lies before the non-decision time, has a score of about 100 or
// -100 for infinity.
vector score_of_tails(array[] vector tails) {
  int N = rows(tails[1]);
  vector[N] total = log_sum_exp(tails[1], tails[2]);
  vector[N] none_below = is_positive(-1e100 - tails[1]);
  vector[N] none_above = is_positive(-1e100 - tails[2]);
  return normal_score((1 - none_below) .* (tails[1] - total) - 5000 * none_below,
                      (1 - none_above) .* (tails[2] - total) - 5000 * none_above);
}
