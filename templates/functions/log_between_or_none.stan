// log P(low < Y <= high) from the log tails at both ends, for a family that may give no value in
// an interval. The gradient stays finite.
vector log_between_or_none(vector cdf_low, vector ccdf_low, vector cdf_high, vector ccdf_high) {
  vector[rows(cdf_low)] result;
  for (n in 1:rows(cdf_low)) {
    if (cdf_low[n] == cdf_high[n] && ccdf_low[n] == ccdf_high[n]) {
      result[n] = negative_infinity();
    } else if (cdf_low[n] < ccdf_low[n]) {
      result[n] = log_diff_exp(cdf_high[n], cdf_low[n]);
    } else {
      result[n] = log_diff_exp(ccdf_low[n], ccdf_high[n]);
    }
  }
  return result;
}
