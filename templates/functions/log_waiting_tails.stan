// A gamma's log tails, for whole shapes a that are at most 1 more than the largest count. Small
// ones need fewer steps for the same 13 digits.
array[] vector log_waiting_tails(vector log_x, vector a, array[] int counts) {
  return gamma_tails_to_depth(log_x, a, min(40, 12 + max(0, max(counts)) %/% 3));
}
