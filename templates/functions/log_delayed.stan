// log P(Z <= z < Z + E), for a standard normal Z and an exponential E.
vector log_delayed(vector z, vector rate) {
  return rate .* (rate / 2 - z) + log_Phi(z - rate);
}
