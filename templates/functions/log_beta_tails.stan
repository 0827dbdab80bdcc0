// {log I_x(a, b), log(1 - I_x(a, b))}: both tails of the beta distribution, for 0 < x < 1.
// The fraction gives one tail, and the other is its complement.
array[] vector log_beta_tails(vector x, vector a, vector b) {
  array[3] vector[rows(x)] side = beta_side(x, a, b);
  vector[rows(x)] direct = a .* log(x) + b .* log1m(x) - log(side[3])
                           + lgamma(a + b) - lgamma(a) - lgamma(b);
  vector[rows(x)] complement = log1m(exp(direct));
  return {side[1] .* direct + side[2] .* complement, side[1] .* complement + side[2] .* direct};
}
