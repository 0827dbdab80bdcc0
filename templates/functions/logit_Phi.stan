// logit(Phi(z)), which keeps its digits where Phi(z) itself rounds to 0 or 1.
vector logit_Phi(vector z) {
  vector[rows(z)] side = 2 * is_positive(z) - 1;
  vector[rows(z)] log_small_tail = log_Phi(-side .* z);
  return side .* (log1m(exp(log_small_tail)) - log_small_tail);
}
real logit_Phi(real z) {
  return log_Phi([z]')[1] - log_Phi([-z]')[1];
}
