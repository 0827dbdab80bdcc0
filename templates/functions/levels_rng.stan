// A random level for each row, from one vector of logits for each level.
array[] int levels_rng(array[] vector logits) {
  array[rows(logits[1])] int level;
  for (n in 1:size(level)) {
    level[n] = categorical_rng(softmax(to_vector(logits[:, n])));
  }
  return level;
}
