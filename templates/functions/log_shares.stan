// Each row's sum over the levels of log(share^(shape - 1) / Gamma(shape)).
// A level's shape is exp(log_weights[k] + log_scale).
vector log_shares(array[] vector shares, array[] vector log_weights, vector log_scale) {
  vector[rows(log_scale)] total = zeros_vector(rows(log_scale));
  for (k in 1:size(shares)) {
    vector[rows(log_scale)] shape = exp(log_weights[k] + log_scale);
    total += (shape - 1) .* log(shares[k]) - lgamma(shape);
  }
  return total;
}
