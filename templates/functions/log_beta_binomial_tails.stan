// {log P(Y <= y), log P(Y > y)} for a beta-binomial, by summing its probabilities.
array[] vector log_beta_binomial_tails(array[] int y, array[] int trials, vector a, vector b) {
  vector[size(y)] below;
  vector[size(y)] above;
  for (n in 1:size(y)) {
    int last = trials[n];
    if (y[n] < 0) {
      below[n] = negative_infinity();
      above[n] = 0;
    } else if (y[n] >= last) {
      below[n] = 0;
      above[n] = negative_infinity();
    } else {
      vector[last + 1] k = linspaced_vector(last + 1, 0, last);
      vector[last + 1] log_weight
          = lgamma(k + a[n]) - lgamma(k + 1) + lgamma(last - k + b[n]) - lgamma(last - k + 1);
      real log_odds = log_sum_exp(log_weight[1:(y[n] + 1)])
                      - log_sum_exp(log_weight[(y[n] + 2):(last + 1)]);
      below[n] = log_inv_logit(log_odds);
      above[n] = log_inv_logit(-log_odds);
    }
  }
  return {below, above};
}
