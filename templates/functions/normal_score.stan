// inv_Phi of a CDF, from the smaller of its two finite log tails.
// Below exp(-650), an asymptotic series for the squared score.
vector normal_score(vector log_cdf, vector log_ccdf) {
  int N = rows(log_cdf);
  vector[N] above = is_positive(log_cdf - log_ccdf);
  vector[N] log_tail = above .* log_ccdf + (1 - above) .* log_cdf;
  vector[N] far = is_positive(-650 - log_tail);
  vector[N] near = 1 - far;
  vector[N] y = near + far .* (-2 * log_tail - log(2 * pi()));
  vector[N] log_y = log(y);
  vector[N] squared = y - log_y + (log_y - 2 + (7 + log_y .* (0.5 * log_y - 3)) ./ y) ./ y;
  vector[N] score = near .* inv_Phi(exp(near .* log_tail - far)) - far .* sqrt(squared);
  return (1 - 2 * above) .* score;
}
