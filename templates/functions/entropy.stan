// The entropy of a coin with probability p, in nats; 0 at both ends.
real entropy(real p) {
  return -lmultiply(p, p) - lmultiply(1 - p, 1 - p);
}
vector entropy(vector p) {
  return -lmultiply(p, p) - lmultiply(1 - p, 1 - p);
}
