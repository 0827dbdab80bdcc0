// inv_Phi(p), from log p.
vector score_of_tail(vector log_p) {
  return normal_score(log_p, log1m_exp(log_p));
}
