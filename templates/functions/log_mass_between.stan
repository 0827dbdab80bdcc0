// log P(first < Y <= last) from the finite log tails at both ends, by those that keep its digits.
vector log_mass_between(array[] vector first, array[] vector last) {
  vector[rows(first[1])] late = is_positive(first[1] - first[2]);
  vector[rows(first[1])] more = late .* first[2] + (1 - late) .* last[1];
  vector[rows(first[1])] less = late .* last[2] + (1 - late) .* first[1];
  // Where both are the log of nothing, 1e-300 keeps the gradient finite.
  return more + log1m_exp(less - more - 1e-300);
}
