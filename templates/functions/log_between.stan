// log P(low < Y <= high) from the log tails at both ends, by whichever tail keeps its digits.
vector log_between(vector cdf_low, vector ccdf_low, vector cdf_high, vector ccdf_high) {
  vector[rows(cdf_low)] result;
  for (n in 1:rows(cdf_low)) {
    result[n] = cdf_low[n] < ccdf_low[n] ? log_diff_exp(cdf_high[n], cdf_low[n])
                                         : log_diff_exp(ccdf_low[n], ccdf_high[n]);
  }
  return result;
}
