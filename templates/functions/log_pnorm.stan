// log Phi(z), of a vector or of one number.
vector log_pnorm(vector z) {
  return log_Phi(z);
}
real log_pnorm(real z) {
  return sum(log_Phi(rep_vector(z, 1)));
}
