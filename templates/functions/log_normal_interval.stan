// log P(low < Z <= high) for a standard normal, mirrored into the lower tail to keep its digits.
vector log_normal_interval(vector low, vector high) {
  vector[rows(low)] shift = is_positive(low + high) .* (low + high);
  vector[rows(low)] near = high - shift;
  vector[rows(low)] far = low - shift;
  vector[rows(low)] log_near = log_Phi(near);
  return log_near + log1m_exp(log_Phi(far) - log_near);
}
