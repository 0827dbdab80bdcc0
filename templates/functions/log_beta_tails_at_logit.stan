// log_beta_tails at inv_logit(logit_x), reflected where that would round towards 1.
array[] vector log_beta_tails_at_logit(vector logit_x, vector a, vector b) {
  int N = rows(a);
  vector[N] flip = is_positive(logit_x);
  vector[N] keep = 1 - flip;
  vector[N] x = inv_logit((keep - flip) .* logit_x);
  vector[N] first = keep .* a + flip .* b;
  vector[N] second = keep .* b + flip .* a;
  array[2] vector[N] tails = log_beta_tails(x, first, second);
  return {keep .* tails[1] + flip .* tails[2], keep .* tails[2] + flip .* tails[1]};
}
