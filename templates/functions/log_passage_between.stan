// log P(the diffusion of log_passage_density ends at 0, between two times). Up to 0.2, each image
// of the small-time series integrates to normal CDFs. The large-time series gives the rest.
vector log_passage_between(vector since, vector through, vector start, vector towards,
                           vector spread, int reach) {
  int N = rows(start);
  // Adding -1e300 to a log drops a part that the interval does not reach.
  vector[N] if_early = -1e300 * (1 - is_positive(0.2 - since));
  vector[N] if_late = -1e300 * (1 - is_positive(through - 0.2));
  vector[N] late_since = fmax(since, 0.2);
  vector[N] late_through = fmax(through, 0.2);
  vector[N] gained = log_passage_after(late_since, start, towards, spread, reach) + if_late;
  vector[N] lost = log_passage_after(late_through, start, towards, spread, reach) + if_late;
  vector[N] variance = square(spread);
  vector[N] t0 = fmin(since, 0.2);
  vector[N] t1 = fmin(through, 0.2);
  vector[N] sd0 = sqrt(t0 .* (1 + variance .* t0));
  vector[N] sd1 = sqrt(t1 .* (1 + variance .* t1));
  for (image in 1:3) {
    vector[N] distance = image == 1 ? start : 2 + (2 * image - 5) * start;
    for (turn in 0:1) {
      vector[N] gap = start - (2 * turn - 1) * distance;
      vector[N] drift = (2 * turn - 1) * (towards + gap .* variance);
      vector[N] size_of = gap .* (towards + 0.5 * gap .* variance) + if_early;
      vector[N] z0 = (drift .* t0 - distance) ./ sd0;
      vector[N] z1 = (drift .* t1 - distance) ./ sd1;
      // Phi(z1) - Phi(z0), mirrored into the lower tail to keep its digits.
      vector[N] shift = is_positive(z0 + z1) .* (z0 + z1);
      vector[N] added = (image == 2 ? z0 : z1) - shift;
      vector[N] taken = (image == 2 ? z1 : z0) - shift;
      gained = log_sum_exp(gained, size_of + log_Phi(added));
      lost = log_sum_exp(lost, size_of + log_Phi(taken));
    }
  }
  // So far out, the two may round to one number, which is then their difference's log too.
  return gained + log1m_exp(lost - gained - is_positive(-1e17 - gained));
}
