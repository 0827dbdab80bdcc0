// As log_passage_part, with a delay added that is uniform from 0 to `span`.
// The density is integrated over the passage times that such a delay could bring to `time`.
vector log_passage_delayed(int part, vector time, vector start, vector towards, vector spread,
                           int reach, vector span) {
  int N = rows(time);
  array[2] vector[20] rule = legendre_rule();
  // Passages before time - width are out of the delay's reach, or too fast to count.
  vector[N] fading = 2 * time .* (22 + abs(towards) .* start + spread .* start) ./ square(start);
  vector[N] width = fmin(span, time .* fading ./ (1 + fading));
  vector[N] log_ratio = log1m(width ./ time);
  vector[N] total = rep_vector(-1e300, N);
  for (i in 1:20) {
    // The nodes are spaced on the log scale, since the density rises much faster than it falls.
    vector[N] passage = time .* exp(rule[1, i] * log_ratio);
    vector[N] share = -time .* expm1(rule[1, i] * log_ratio) ./ span;
    vector[N] weight = rule[2, i] * passage;
    if (part != 0) weight = weight .* (part == 1 ? 1 - share : share);
    total = log_sum_exp(total, log(weight) + log_passage_density(passage, start, towards, spread));
  }
  if (part == 0) return total + log(-log_ratio ./ span);
  // A tail also holds the passages that are in it whatever the delay.
  vector[N] edge = part == 1 ? time : time - width;
  return log_sum_exp(total + log(-log_ratio), log_passage_part(part, edge, start, towards, spread,
                                                               reach));
}
