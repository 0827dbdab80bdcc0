// Each row's value at its own level, from one vector for each level.
vector at_own_level(array[] vector values, array[] int level) {
  vector[size(level)] chosen;
  for (n in 1:size(level)) {
    chosen[n] = values[level[n], n];
  }
  return chosen;
}
