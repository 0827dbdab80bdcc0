// {log P, log(1 - P)}, from the log of one of them: the first where is_first is 1, else the second.
array[] vector ordered_tails(vector log_tail, vector is_first) {
  vector[rows(log_tail)] log_rest = log1m_exp(log_tail);
  return {is_first .* log_tail + (1 - is_first) .* log_rest,
          is_first .* log_rest + (1 - is_first) .* log_tail};
}
