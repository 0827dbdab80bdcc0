// For each pattern, the margins from the lowest rank up. `examples` holds one row of each.
array[,] int margins_by_pattern(array[] vector ranks, array[] int examples) {
  array[size(examples), size(ranks)] int margins = rep_array(0, size(examples), size(ranks));
  for (p in 1:size(examples)) {
    int found = 0;
    for (wanted in 0:3) {
      for (j in 1:size(ranks)) {
        if (ranks[j, examples[p]] == wanted) {
          found += 1;
          margins[p, found] = j;
        }
      }
    }
  }
  return margins;
}
