// As log_beta_tails, without the logs. `log_density` is the beta distribution's at x.
array[] vector beta_tails(vector x, vector a, vector b, vector log_density) {
  array[3] vector[rows(x)] side = beta_side(x, a, b);
  vector[rows(x)] direct = (side[1] - side[2]) .* exp(log_density) .* (x .* (1 - x)) ./ side[3];
  return {side[2] + direct, side[1] - direct};
}
