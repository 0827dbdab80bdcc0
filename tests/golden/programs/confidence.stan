// Written by stangen for the model:
//
//   # A copula joins one observer's choices, response times and confidence.
//   # Time and confidence both depend on H, the uncertainty of the choice.
//   # Columns: stimulus (signed), choice (1 for positive), rt (in seconds), confidence (0 to 1).
//   choice ~ bernoulli(p)
//   rt | shifted_lognormal ~ rt0 + rt1*H
//   confidence | ordered_beta ~ c0 + c1*H + c2*correct + c3*H*correct
//   copula(choice, rt, confidence)
//   p = lapse + (1 - 2*lapse) * Phi((stimulus - alpha) / noise)
//   H = entropy(p)
//   correct = choice == (stimulus > 0)
//   alpha ~ normal(0, 1);  log(noise) ~ normal(0, 2);  logit(2*lapse) ~ normal(-3, 1)
//   rt0, rt1, c0, c1, c2, c3 ~ normal(0, 2)
//
// With no data, taken as numeric columns: stimulus.

functions {
  // The rows on which `condition` is 1.
  array[] int rows_where(vector condition) {
    array[rows(condition)] int found = rep_array(0, rows(condition));
    int count = 0;
    for (n in 1:rows(condition)) {
      if (condition[n] == 1) {
        count += 1;
        found[count] = n;
      }
    }
    return head(found, count);
  }

  // Whole numbers as integers, by bisection, since not every engine has to_int().
  array[] int whole_numbers(vector x) {
    array[rows(x)] int found = rep_array(-1073741823, rows(x));
    for (n in 1:rows(x)) {
      int stride = 1073741824;
      while (stride > 0) {
        if (found[n] + stride <= x[n]) {
          found[n] += stride;
        }
        stride = stride %/% 2;
      }
    }
    return found;
  }

  // The rows, sorted so that those with the same ranks (0 to 3) in every margin lie together.
  array[] int rows_by_pattern(array[] vector ranks) {
    int N = rows(ranks[1]);
    vector[N] pattern = ranks[1];
    for (j in 2:size(ranks)) {
      pattern = 4 * pattern + ranks[j];
    }
    return sort_indices_asc(N * pattern + linspaced_vector(N, 1, N));
  }

  // For each pattern that has a value: where it starts among the sorted rows, its number of rows, and
  // its number of margins of rank 0, of rank 1 or less, and of rank 2 or less.
  array[,] int counts_by_pattern(array[] vector ranks, array[] int sorted) {
    array[size(sorted), 5] int counts = rep_array(0, size(sorted), 5);
    int p = 0;
    for (i in 1:size(sorted)) {
      vector[size(ranks)] own = to_vector(ranks[:, sorted[i]]);
      vector[size(ranks)] previous = to_vector(ranks[:, sorted[max(i - 1, 1)]]);
      if (min(own) < 3) {
        if (i == 1 || max(abs(own - previous)) > 0) {
          p += 1;
          counts[p, 1] = i;
          for (j in 1:size(ranks)) {
            for (rank_at_most in 0:2) {
              counts[p, 3 + rank_at_most] += own[j] <= rank_at_most;
            }
          }
        }
        counts[p, 2] += 1;
      }
    }
    return counts[1:p];
  }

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

  // The entropy of a coin with probability p, in nats; 0 at both ends.
  real entropy(real p) {
    return -lmultiply(p, p) - lmultiply(1 - p, 1 - p);
  }
  vector entropy(vector p) {
    return -lmultiply(p, p) - lmultiply(1 - p, 1 - p);
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // inv_Phi of a CDF, from the smaller of its two finite log tails.
  // Below exp(-650), an asymptotic series for the squared score.
  vector normal_score(vector log_cdf, vector log_ccdf) {
    int N = rows(log_cdf);
    vector[N] above = is_positive(log_cdf - log_ccdf);
    vector[N] log_tail = above .* log_ccdf + (1 - above) .* log_cdf;
    vector[N] far = is_positive(-650 - log_tail);
    vector[N] near = 1 - far;
    vector[N] y = near + far .* (-2 * log_tail - log(2 * pi()));
    vector[N] log_y = log(y);
    vector[N] squared = y - log_y + (log_y - 2 + (7 + log_y .* (0.5 * log_y - 3)) ./ y) ./ y;
    vector[N] score = near .* inv_Phi(exp(near .* log_tail - far)) - far .* sqrt(squared);
    return (1 - 2 * above) .* score;
  }

  // Each row's normal score, inv_Phi(P(Y <= y)), under the bernoulli family.
  vector bernoulli_score(array[] int y, vector logit_mu) {
    int N = size(y);
    vector[N] log_success = log_inv_logit(logit_mu);
    return normal_score(log_success - logit_mu, log_success);
  }

  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // Each row's log likelihood under the shifted_lognormal family.
  vector shifted_lognormal_log_density(vector y, vector mu, vector sigma, vector ndt) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] log_y = log(x);
    vector[N] z = (log_y - mu) ./ sigma;
    return -0.5 * square(z) - log_y - log(sigma) - 0.5 * log(2 * pi()) + log(past);
  }

  // Each row's normal score, inv_Phi(P(Y <= y)), under the shifted_lognormal family.
  vector shifted_lognormal_score(vector y, vector mu, vector sigma, vector ndt) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] log_y = log(elapsed);
    vector[N] z = (log_y - mu) ./ sigma;
    return z;
  }

  // Each row's log likelihood under the ordered_beta family.
  vector ordered_beta_log_density(vector y, vector logit_mu, vector phi, vector cutpoints) {
    int N = size(y);
    vector[N] short = is_positive(1 - y);
    vector[N] is_one = 1 - short - is_positive(y - 1);
    vector[N] from_zero = 1 - is_above_zero(-y);
    vector[N] is_zero = from_zero - is_above_zero(y);
    vector[N] over_first = logit_mu - cutpoints[1];
    vector[N] log_first = (1 - is_one) .* log_inv_logit((1 - 2 * is_zero) .* over_first);
    vector[N] under_second = cutpoints[2] - logit_mu;
    vector[N] log_second = (1 - is_zero) .* log_inv_logit((1 - 2 * is_one) .* under_second);
    vector[N] is_between = 1 - is_zero - is_one;
    real log_gap = log1m_exp(cutpoints[1] - cutpoints[2]);
    vector[N] log_share = log_first + log_second + is_between * log_gap;
    vector[N] past = is_above_zero(y);
    vector[N] inside = past .* short;
    vector[N] a = phi .* inv_logit(logit_mu);
    vector[N] x = inside .* y + (1 - inside) * 0.5;
    vector[N] b = phi .* inv_logit(-logit_mu);
    vector[N] log_density =
        (a - 1) .* log(x) + (b - 1) .* log1m(x) - (lgamma(a) + lgamma(b) - lgamma(phi));
    return log_share + inside .* log_density + log(inside + is_zero + is_one);
  }

  // 1 where the beta distribution's continued fraction converges faster in the upper tail, else 0.
  vector is_past_beta_turn(vector x, vector a, vector b) {
    return is_positive(x - (a + 4) ./ (a + b + 8));
  }

  // The beta continued fraction from its term 2m - 1 on, given the `rest` from term 2m + 1 on.
  // bx is b x, and abx is (a + b) x.
  vector beta_fraction_step(vector rest, real m, vector x, vector a, vector bx, vector abx) {
    vector[rows(x)] mx = m * x;
    vector[rows(x)] am = a + m;
    vector[rows(x)] a2m = am + m;
    return a2m - 1 + m * (bx - mx) ./ (a2m - am .* (abx + mx) ./ rest);
  }

  // The continued fraction x^a (1 - x)^b / (B(a, b) I_x(a, b)), for x <= (a + 4) / (a + b + 8),
  // summed from its far end. The depth gives nine digits up to a + b = 1e6.
  vector beta_fraction(vector x, vector a, vector b) {
    vector[rows(x)] bx = b .* x;
    vector[rows(x)] abx = a .* x + bx;
    real precision = fmin(1e6, max(append_row(a + b, 4)));
    real depth = ceil(1.5 + 3.2 * cbrt(precision));
    vector[rows(x)] rest = a + (2 * depth + 1);
    while (depth > 7) {
      rest = beta_fraction_step(rest, depth, x, a, bx, abx);
      depth -= 1;
    }
    // The steps that every precision needs run faster in a loop of fixed length.
    for (i in 1:7) {
      rest = beta_fraction_step(rest, 8 - i, x, a, bx, abx);
    }
    return a .* (1 - abx ./ rest);
  }

  // beta_fraction for the upper tail where `above` is 1, and for the lower where `below` is.
  vector beta_tail_fraction(vector x, vector a, vector b, vector below, vector above) {
    vector[rows(x)] tail_x = below .* x + above .* (1 - x);
    vector[rows(x)] tail_a = below .* a + above .* b;
    vector[rows(x)] tail_b = below .* b + above .* a;
    return beta_fraction(tail_x, tail_a, tail_b);
  }

  // {I_x(a, b), 1 - I_x(a, b)}: both tails of the beta distribution, given its log density at x.
  array[] vector beta_tails(vector x, vector a, vector b, vector log_density) {
    int N = rows(x);
    vector[N] above = is_past_beta_turn(x, a, b);
    vector[N] below = 1 - above;
    vector[N] direct = (below - above) .* exp(log_density) .* (x .* (1 - x))
                       ./ beta_tail_fraction(x, a, b, below, above);
    return {above + direct, below - direct};
  }

  // inv_Phi of a CDF, from the smaller of its two tails. Neither may be 0.
  vector score_of_shares(vector below, vector above) {
    vector[rows(below)] is_high = is_positive(below - above);
    vector[rows(below)] is_low = 1 - is_high;
    return (is_low - is_high) .* inv_Phi(is_low .* below + is_high .* above);
  }

  // Each row's normal score, inv_Phi(P(Y <= y)), under the ordered_beta family.
  vector ordered_beta_score(vector y, vector logit_mu, vector phi, vector cutpoints) {
    int N = size(y);
    vector[N] over_first = logit_mu - cutpoints[1];
    vector[N] p_zero = inv_logit(-over_first);
    vector[N] under_second = cutpoints[2] - logit_mu;
    real log_gap = log1m_exp(cutpoints[1] - cutpoints[2]);
    vector[N] p_rest = inv_logit(over_first) .* inv_logit(under_second) * exp(log_gap);
    vector[N] past = is_above_zero(y);
    vector[N] short = is_positive(1 - y);
    vector[N] inside = past .* short;
    vector[N] x = inside .* y + (1 - inside) * 0.5;
    vector[N] a = phi .* inv_logit(logit_mu);
    vector[N] b = phi .* inv_logit(-logit_mu);
    array[2] vector[N] tails = beta_tails(x, a, b,
        (a - 1) .* log(x) + (b - 1) .* log1m(x) - (lgamma(a) + lgamma(b) - lgamma(phi)));
    vector[N] rest_below = inside .* tails[1] + (1 - short);
    vector[N] below = p_zero + p_rest .* rest_below;
    vector[N] p_one = inv_logit(-under_second);
    vector[N] rest_above = inside .* tails[2] + (1 - past);
    vector[N] above = p_one + p_rest .* rest_above;
    return score_of_shares(below, above);
  }

  // inv_Phi(p), from log p.
  vector score_of_tail(vector log_p) {
    return normal_score(log_p, log1m_exp(log_p));
  }

  // log Phi(z) for any finite z. Below -35, where erfc nears underflow, Mills' continued fraction.
  vector log_Phi(vector z) {
    vector[rows(z)] above = is_positive(z);
    vector[rows(z)] far = is_positive(-35 - z);
    vector[rows(z)] near = 1 - far;
    vector[rows(z)] small_tail = 0.5 * erfc((above - 0.5) .* z * sqrt2());
    vector[rows(z)] far_z = far .* z;
    vector[rows(z)] w = near - far_z;  // |z| where far, else a harmless 1
    vector[rows(z)] mills = far ./ (w + 1 ./ (w + 2 ./ (w + 3 ./ (w + 4 ./ w))));
    return log1m(above .* small_tail) - 0.5 * square(far_z)
           + log(above + (near - above) .* small_tail + mills / sqrt(2 * pi()));
  }

  // log P(low < Z <= high) for a standard normal, mirrored into the lower tail to keep its digits.
  vector log_normal_interval(vector low, vector high) {
    vector[rows(low)] shift = is_positive(low + high) .* (low + high);
    vector[rows(low)] near = high - shift;
    vector[rows(low)] far = low - shift;
    vector[rows(low)] log_near = log_Phi(near);
    return log_near + log1m_exp(log_Phi(far) - log_near);
  }

  // The value nearest to x that is within `radius` of `center`.
  vector nearest_within(vector x, vector center, vector radius) {
    vector[rows(x)] gap = x - center;
    return center + 0.5 * (abs(gap + radius) - abs(gap - radius));
  }

  // The integral of exp(least - A exp(-2t) - B exp(2t)) / (2 pi cosh(t)) over t from start to end,
  // by 20 Gauss-Legendre nodes in mirrored pairs.
  vector plackett_integral(vector A, vector B, vector least, vector start, vector end) {
    array[10] real nodes = {
      0.0765265211335, 0.2277858511416, 0.3737060887154, 0.5108670019508, 0.6360536807265,
      0.7463319064602, 0.8391169718222, 0.9122344282513, 0.9639719272779, 0.9931285991851
    };
    array[10] real weights = {
      0.1527533871307, 0.1491729864726, 0.1420961093184, 0.1316886384492, 0.1181945319615,
      0.1019301198172, 0.0832767415767, 0.0626720483341, 0.0406014298004, 0.0176140071392
    };
    int N = rows(A);
    vector[N] half_width = 0.5 * (end - start);
    vector[N] middle = exp(start + half_width);
    vector[N] total = rep_vector(0, N);
    for (i in 1:10) {
      vector[N] stride = exp(nodes[i] * half_width);
      vector[N] left = middle ./ stride;  // exp(t) at the two nodes
      vector[N] right = middle .* stride;
      vector[N] left2 = square(left);
      vector[N] right2 = square(right);
      total += weights[i] * (exp(least - A ./ left2 - B .* left2) .* left ./ (1 + left2)
                             + exp(least - A ./ right2 - B .* right2) .* right ./ (1 + right2));
    }
    return total .* half_width / pi();
  }

  // log P(X <= h, Y <= k) for standard normals with correlation rho = tanh(t).
  // Its derivative in rho is the bivariate density, so it is Phi(h) Phi(k) plus an integral from
  // rho = 0. Deep in the tail of a negative rho those two cancel, so there it starts from rho = -1.
  vector log_Phi2(vector h, vector k, vector rho) {
    int N = rows(h);
    vector[N] both = h + k;
    vector[N] deep = is_positive(-rho .* (square(both - abs(both)) + 32) - 32);
    vector[N] start = -50 * deep;
    vector[N] end = atanh(rho);
    // The density's exponent is -(A + B + A exp(-2t) + B exp(2t)); 1e-30 keeps the logs finite.
    vector[N] A = 0.125 * square(both) + 1e-30;
    vector[N] B = 0.125 * square(h - k) + 1e-30;
    vector[N] peak = 0.25 * log(A ./ B);
    vector[N] best = exp(2 * nearest_within(peak, 0.5 * (start + end), 0.5 * abs(end - start)));
    vector[N] least = A ./ best + B .* best;
    // The nodes go where the density is within exp(-19) of its highest.
    vector[N] reach = 0.5 * acosh((least + 19) ./ sqrt(4 * A .* B));
    vector[N] integral = plackett_integral(A, B, least, nearest_within(start, peak, reach),
                                           nearest_within(end, peak, reach));
    vector[N] depth = A + B + least;
    vector[N] shallow = 1 - deep;
    vector[N] log_h = log_Phi(h);
    vector[N] log_k = log_Phi(k);
    vector[N] lead = shallow .* (log_h + log_k + depth);
    vector[N] top = is_positive(lead) .* lead;
    vector[N] log_p = log(shallow .* exp(lead - top) + integral .* exp(-top)) + top - depth;
    // It is at most either margin. Past bounds of 1e8, rounding would otherwise make a false peak.
    return fmin(log_p, fmin(log_h, log_k));
  }

  // log P(x_low < X <= x_high, y_low < Y <= y_high) for standard normals with correlation rho,
  // from the CDF at the corners. Unless `y_bounded`, Y has no lower bound and y_low is ignored.
  vector log_normal_rectangle(vector x_low, vector x_high, vector y_low, vector y_high, vector rho,
                              int y_bounded) {
    int N = rows(rho);
    vector[N] x_radius = 0.5 * (x_high - x_low);
    vector[N] y_radius = y_bounded ? 0.5 * (y_high - y_low) : 1000 + abs(y_high);
    vector[N] x = x_high - x_radius;
    vector[N] y = y_high - y_radius;
    // Mirror each axis so that the density rises towards the top corner: then little cancels.
    vector[N] origin = rep_vector(0, N);
    vector[N] x_mode = nearest_within(rho .* nearest_within(origin, y, y_radius), x, x_radius);
    vector[N] y_mode = nearest_within(rho .* x_mode, y, y_radius);
    vector[N] x_side = 1 - 2 * is_positive(x - rho .* y_mode);
    vector[N] y_side = 1 - 2 * y_bounded * is_positive(y - rho .* x_mode);
    vector[N] r = x_side .* y_side .* rho;
    vector[N] x_top = x_side .* x + x_radius;
    vector[N] y_top = y_side .* y + y_radius;
    vector[N] x_bottom = x_top - 2 * x_radius;
    vector[N] top = log_Phi2(x_top, y_top, r);
    vector[N] outside = exp(log_Phi2(x_bottom, y_top, r) - top);
    if (y_bounded) {
      vector[N] y_bottom = y_top - 2 * y_radius;
      outside += exp(log_Phi2(x_top, y_bottom, r) - top)
                 - exp(log_Phi2(x_bottom, y_bottom, r) - top);
    }
    return top + log1m(outside);
  }

  // The copula's term for rows of one pattern, with C the Cholesky factor of their K outcomes.
  // Outcomes up to `points` are points, those up to `bounded` have two bounds, and the rest have
  // one, which `sides` mirrors into an upper bound. At most two are not points.
  vector copula_pattern(array[] vector low, array[] vector high,
      array[] vector sides, matrix C, int points, int bounded) {
    int K = size(high);
    int N = rows(high[1]);
    if (K > points + 2) {
      reject("A row with more than two intervals needs latent uniforms.");
    }
    vector[N] total = rep_vector(0, N);
    array[K] vector[N] noise = high;  // of each point, given those before it, on unit scale
    vector[N] from1 = total;  // the intervals, standardized given the points
    vector[N] to1 = total;
    vector[N] from2 = total;
    vector[N] to2 = total;
    real spread;
    for (j in 1:K) {
      // Of a bound that is missing, the score is 0.
      vector[N] top = j <= bounded ? high[j] : low[j] + high[j];
      vector[N] rest = top;
      for (k in 1:min(j - 1, points)) {
        rest -= C[j, k] * noise[k];
      }
      spread = j == points + 2 ? sqrt(square(C[j, j - 1]) + square(C[j, j])) : C[j, j];
      if (j > 1) {
        rest = rest * inv(spread);
      }
      if (j <= points) {
        noise[j] = rest;
        if (j > 1) {
          total += 0.5 * (square(top) - square(rest)) - log(spread);
        }
      } else if (j == points + 1) {
        to1 = sides[j] .* rest;
        from1 = j <= bounded ? rest - (top - low[j]) / spread : to1;
      } else {
        to2 = sides[j] .* rest;
        from2 = j <= bounded ? rest - (top - low[j]) / spread : to2;
      }
    }
    if (K == points + 1) {
      total += bounded == K ? log_normal_interval(from1, to1) : log_Phi(to1);
    } else if (K == points + 2) {
      vector[N] rho = sides[K - 1] .* sides[K] * (C[K, K - 1] / spread);
      total += bounded > points ? log_normal_rectangle(from1, to1, from2, to2, rho, bounded == K)
                                : log_Phi2(to1, to2, rho);
    }
    return total;
  }

  // The Gaussian copula's term for each row: the log copula density of its points plus the log
  // probability of its intervals (at most two) given them. `low` and `high` bound the normal
  // scores, and L is the Cholesky factor of their correlations. Rows are taken pattern by pattern.
  vector gaussian_copula_exact(array[] vector low, array[] vector high, matrix L,
                               array[] vector sides, array[] int sorted_rows,
                               array[,] int outcomes, array[,] int counts) {
    vector[size(sorted_rows)] terms = rep_vector(0, size(sorted_rows));  // in their sorted order
    for (p in 1:size(counts)) {
      array[counts[p, 2]] int r = segment(sorted_rows, counts[p, 1], counts[p, 2]);
      array[counts[p, 5]] int o = outcomes[p, 1:counts[p, 5]];
      int last = counts[p, 1] + counts[p, 2] - 1;
      terms[counts[p, 1]:last] = copula_pattern(
          low[o, r], high[o, r], sides[o, r], cholesky_decompose(tcrossprod(L[o])), counts[p, 3],
          counts[p, 4]);
    }
    return terms[sort_indices_asc(sorted_rows)];
  }
}
data {
  int<lower=1> N;                         // rows
  vector[N] rt;                           // the outcome
  array[N] int<lower=0, upper=1> choice;  // the outcome
  vector[N] confidence;                   // the outcome
  vector[N] stimulus;                     // column of the data
}
transformed data {
  real fastest_rt = min(rt);  // what the non-decision time must stay below
  vector[N] is_choice_floored;
  for (n in 1:N) {
    is_choice_floored[n] = choice[n] > 0;
  }
  // rows on which choice has a lower end
  int N_choice_floored = size(rows_where(is_choice_floored));
  array[N_choice_floored] int choice_floored_rows = rows_where(is_choice_floored);
  vector[N] choice_real = to_vector(choice);
  vector[N] choice_end_real = choice_real - 1;
  vector[N_choice_floored] choice_end_real_floored = choice_end_real[choice_floored_rows];
  // choice - 1
  array[N_choice_floored] int choice_end_floored = whole_numbers(choice_end_real_floored);
  vector[N] is_choice_capped;
  for (n in 1:N) {
    is_choice_capped[n] = choice[n] < 1;
  }
  // rows on which choice has an upper end
  int N_choice_capped = size(rows_where(is_choice_capped));
  array[N_choice_capped] int choice_capped_rows = rows_where(is_choice_capped);
  array[N_choice_capped] int choice_capped = choice[choice_capped_rows];
  vector[N] is_confidence_point;
  for (n in 1:N) {
    is_confidence_point[n] = confidence[n] != 0 && confidence[n] != 1;
  }
  // rows on which confidence is a point
  int N_confidence_point = size(rows_where(is_confidence_point));
  array[N_confidence_point] int confidence_point_rows = rows_where(is_confidence_point);
  vector[N_confidence_point] confidence_point = confidence[confidence_point_rows];
  vector[N] correct;
  for (n in 1:N) {
    correct[n] = choice[n] == (stimulus[n] > 0);
  }
  vector[N] is_confidence_bottom;
  for (n in 1:N) {
    is_confidence_bottom[n] = confidence[n] == 0;
  }
  // rows on which confidence is exactly 0
  int N_confidence_bottom = size(rows_where(is_confidence_bottom));
  array[N_confidence_bottom] int confidence_bottom_rows = rows_where(is_confidence_bottom);
  vector[N_confidence_bottom] confidence_bottom = confidence[confidence_bottom_rows];
  vector[N] is_confidence_top;
  for (n in 1:N) {
    is_confidence_top[n] = confidence[n] == 1;
  }
  // rows on which confidence is exactly 1
  int N_confidence_top = size(rows_where(is_confidence_top));
  array[N_confidence_top] int confidence_top_rows = rows_where(is_confidence_top);
  vector[N_confidence_top] confidence_top = confidence[confidence_top_rows];
  // The copula takes rows together if their values have the same pattern of ranks: 0 for a point, 1
  // for an interval with two ends, 2 for one with one end, and 3 for no value.
  int N_margins = 3;
  array[N_margins] vector[N] score_ranks = rep_array(rep_vector(3, N), N_margins);
  // -1 where there is only a lower end
  array[N_margins] vector[N] interval_sides = rep_array(rep_vector(1, N), N_margins);
  score_ranks[1, choice_floored_rows] -= 1;
  interval_sides[1, choice_floored_rows] = rep_vector(-1, N_choice_floored);
  score_ranks[1, choice_capped_rows] -= 1;
  interval_sides[1, choice_capped_rows] = rep_vector(1, N_choice_capped);
  score_ranks[2] = rep_vector(0, N);
  score_ranks[3, confidence_point_rows] = rep_vector(0, N_confidence_point);
  score_ranks[3, confidence_bottom_rows] -= 1;
  interval_sides[3, confidence_bottom_rows] = rep_vector(1, N_confidence_bottom);
  score_ranks[3, confidence_top_rows] -= 1;
  interval_sides[3, confidence_top_rows] = rep_vector(-1, N_confidence_top);
  array[N] int pattern_rows = rows_by_pattern(score_ranks);
  int N_patterns = size(counts_by_pattern(score_ranks, pattern_rows));
  array[N_patterns, 5] int pattern_counts = counts_by_pattern(score_ranks, pattern_rows);
  array[N_patterns, N_margins] int pattern_outcomes =
      margins_by_pattern(score_ranks, pattern_rows[pattern_counts[:, 1]]);
}
parameters {
  real logit_lapse;                        // 2*lapse, shared by all rows, on the logit scale
  real alpha;                              // alpha, shared by all rows
  real log_noise;                          // noise, shared by all rows, on the log scale
  real rt0;                                // rt0, shared by all rows
  real rt1;                                // rt1, shared by all rows
  real c0;                                 // c0, shared by all rows
  real c1;                                 // c1, shared by all rows
  real c2;                                 // c2, shared by all rows
  real c3;                                 // c3, shared by all rows
  real<lower=0> sigma_rt;                  // standard deviation on the log scale of rt
  real<lower=0, upper=fastest_rt> ndt_rt;  // non-decision time of rt
  real<lower=0> phi_confidence;            // precision of confidence
  ordered[2] cutpoint_confidence;          // cutpoints, from lowest to highest
  // Cholesky factor of the correlations of choice, rt, confidence
  cholesky_factor_corr[3] L_rescor;
}
model {
  real lapse = 0.5 * inv_logit(logit_lapse);
  real noise = exp(log_noise);
  vector[N] p = lapse + (1 - 2 * lapse) * Phi((stimulus - alpha) / noise);
  vector[N] logit_mu_choice = logit(p);
  vector[N_choice_floored] logit_mu_choice_floored = logit_mu_choice[choice_floored_rows];
  vector[N_choice_capped] logit_mu_choice_capped = logit_mu_choice[choice_capped_rows];
  vector[N] H = entropy(p);
  vector[N] mu_rt = rt0 + rt1 * H;
  vector[N] logit_mu_confidence = c0 + c1 * H + c2 * correct + c3 * H .* correct;
  vector[N_confidence_point] logit_mu_confidence_point = logit_mu_confidence[confidence_point_rows];
  vector[N_confidence_bottom] logit_mu_confidence_bottom =
      logit_mu_confidence[confidence_bottom_rows];
  vector[N_confidence_top] logit_mu_confidence_top = logit_mu_confidence[confidence_top_rows];

  // Priors
  logit_lapse ~ normal(-3, 1);
  alpha ~ normal(0, 1);
  log_noise ~ normal(0, 2);
  rt0 ~ normal(0, 2);
  rt1 ~ normal(0, 2);
  c0 ~ normal(0, 2);
  c1 ~ normal(0, 2);
  c2 ~ normal(0, 2);
  c3 ~ normal(0, 2);

  // Default priors
  // ndt_rt has a flat prior between its bounds.
  phi_confidence ~ lognormal(2, 2);
  cutpoint_confidence ~ student_t(3, 0, 2.5);
  L_rescor ~ lkj_corr_cholesky(2);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  sigma_rt ~ student_t(3, 0, 2.5);

  // Likelihood
  // Each value is a point, or an interval, on its margin's normal scale.
  array[N_margins] vector[N] score_low = rep_array(rep_vector(0, N), N_margins);
  array[N_margins] vector[N] score_high = rep_array(rep_vector(0, N), N_margins);
  // choice
  if (N_choice_floored > 0) {
    score_low[1, choice_floored_rows] =
        bernoulli_score(choice_end_floored, logit_mu_choice_floored);
  }
  if (N_choice_capped > 0) {
    score_high[1, choice_capped_rows] = bernoulli_score(choice_capped, logit_mu_choice_capped);
  }
  // rt
  target += sum(shifted_lognormal_log_density(rt, mu_rt, rep_vector(sigma_rt, N),
      rep_vector(ndt_rt, N)));
  score_high[2] =
      shifted_lognormal_score(rt, mu_rt, rep_vector(sigma_rt, N), rep_vector(ndt_rt, N));
  // confidence
  if (N_confidence_point > 0) {
    target += sum(ordered_beta_log_density(confidence_point, logit_mu_confidence_point,
        rep_vector(phi_confidence, N_confidence_point), cutpoint_confidence));
    score_high[3, confidence_point_rows] = ordered_beta_score(confidence_point,
        logit_mu_confidence_point, rep_vector(phi_confidence, N_confidence_point),
        cutpoint_confidence);
  }
  if (N_confidence_bottom > 0) {
    score_high[3, confidence_bottom_rows] =
        score_of_tail(ordered_beta_log_density(confidence_bottom, logit_mu_confidence_bottom,
        rep_vector(phi_confidence, N_confidence_bottom), cutpoint_confidence));
  }
  if (N_confidence_top > 0) {
    score_low[3, confidence_top_rows] = -score_of_tail(ordered_beta_log_density(confidence_top,
        logit_mu_confidence_top, rep_vector(phi_confidence, N_confidence_top),
        cutpoint_confidence));
  }
  target += sum(gaussian_copula_exact(score_low, score_high, L_rescor, interval_sides,
      pattern_rows, pattern_outcomes, pattern_counts));
}
generated quantities {
  matrix[3, 3] rescor = multiply_lower_tri_self_transpose(L_rescor);  // correlations
}
