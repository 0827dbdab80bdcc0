// inv_Phi of a CDF, from the smaller of its two tails. Neither may be 0.
vector score_of_shares(vector below, vector above) {
  vector[rows(below)] is_high = is_positive(below - above);
  vector[rows(below)] is_low = 1 - is_high;
  return (is_low - is_high) .* inv_Phi(is_low .* below + is_high .* above);
}
