// The entropy of a coin with log odds x, in nats, from both log tails.
real entropy_of_logit(real x) {
  return inv_logit(x) * log1p_exp(-x) + inv_logit(-x) * log1p_exp(x);
}
vector entropy_of_logit(vector x) {
  return inv_logit(x) .* log1p_exp(-x) + inv_logit(-x) .* log1p_exp(x);
}
