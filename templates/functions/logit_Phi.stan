// logit(Phi(z)), which keeps its digits where Phi(z) itself rounds to 0 or 1.
vector logit_Phi(vector z) {
  return log_Phi(z) - log_Phi(-z);
}
real logit_Phi(real z) {
  return log_Phi([z]')[1] - log_Phi([-z]')[1];
}
