// 1 where the beta distribution's continued fraction converges faster in the upper tail, else 0.
vector is_past_beta_turn(vector x, vector a, vector b) {
  return is_positive(x - (a + 4) ./ (a + b + 8));
}
