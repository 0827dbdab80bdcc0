// As log_passage_part, with a delay added that is uniform from 0 to `span`.
// The density is integrated over the passage times that such a delay could bring to `time`,
// by 12-point Gauss-Legendre quadrature.
vector log_passage_delayed(int part, vector time, vector start, vector towards, vector spread,
                           int reach, vector span) {
  int N = rows(time);
  vector[6] node = to_vector(
    {0.00921968287664038, 0.0479413718147626, 0.115048662902848, 0.206341022856691,
     0.31608425050091, 0.437383295744266});
  vector[6] weight = to_vector(
    {0.0235876681932557, 0.0534696629976595, 0.0800391642716732, 0.101583713361533,
     0.116746268269177, 0.124573522906701});
  vector[12] nodes = append_row(node, 1 - node);
  vector[12] weights = append_row(weight, weight);
  // Passages before time - width are out of the delay's reach, or too fast to count.
  vector[N] fading = 2 * time .* (22 + abs(towards) .* start + spread .* start) ./ square(start);
  vector[N] width = fmin(span, time .* fading ./ (1 + fading));
  vector[N] log_ratio = log1m(width ./ time);
  vector[N] sine = sin(pi() * start);
  vector[N] cosine = cos(pi() * start);
  vector[N] total = rep_vector(-1e300, N);
  for (i in 1:12) {
    // The nodes are spaced on the log scale, since the density rises much faster than it falls.
    vector[N] passage = time .* exp(nodes[i] * log_ratio);
    vector[N] share = -time .* expm1(nodes[i] * log_ratio) ./ span;
    vector[N] mass = weights[i] * passage;
    if (part != 0) {
      mass = mass .* (part == 1 ? 1 - share : share);
    }
    total = log_sum_exp(total, log(mass) + log_passage_series(passage, start, sine, cosine)
                               + log_passage_tilt(passage, start, towards, spread));
  }
  if (part == 0) {
    return total + log(-log_ratio ./ span);
  }
  // A tail also holds the passages that are in it whatever the delay.
  vector[N] edge = part == 1 ? time : time - width;
  return log_sum_exp(total + log(-log_ratio), log_passage_part(part, edge, start, towards, spread,
                                                               reach));
}
