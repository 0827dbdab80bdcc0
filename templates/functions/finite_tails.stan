// Two log tails, with -1e200 for the log of 0, which unlike infinity can be masked.
array[] vector finite_tails(vector below, vector above) {
  return {fmax(below, -1e200), fmax(above, -1e200)};
}
