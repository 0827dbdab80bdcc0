// Written by stangen for the model:
//
//   # A copula joins a diffusion model of one observer's choices and times to confidence.
//   # The correlation says whether a response that is slow for its kind goes with low confidence.
//   # Columns: stimulus (signed), response (1 for positive), rt (in seconds), confidence (within 0 to 1).
//   rt | wiener + dec(response) ~ stimulus
//   confidence | beta ~ abs(stimulus) + correct
//   correct = response == (stimulus > 0)
//   copula(rt, confidence)
//
// With no data, taken as numeric columns: stimulus.

functions {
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

  // 1 where x is above 0, else 0. It is exact for the tiniest values, which an outcome may take.
  vector is_above_zero(vector x) {
    return ceil(x ./ (1 + 2 * abs(x)));
  }

  // 1 where x is above 0, else 0: a mask that selects without a slow branch.
  // It holds for 0 and for magnitudes from 1e-23 to 1e300; smaller ones count as 0.
  vector is_positive(vector x) {
    return ceil(1e-300 * x);
  }

  // The log density of the time at which a driftless diffusion between 0 and 1 first reaches 0,
  // by Navarro and Fuss's small-time series before 0.35 and their large-time series after.
  // `sine` and `cosine` are of pi * start, which few rows differ in.
  vector log_passage_series(vector time, vector start, vector sine, vector cosine) {
    int N = rows(time);
    vector[N] late = is_positive(time - 0.35);
    vector[N] early = 1 - late;
    vector[N] rate = -2 ./ time;
    vector[N] a = exp(rate .* (1 - start));
    vector[N] b = exp(rate .* (1 + start));
    vector[N] images = start + (start - 2) .* a + (start + 2) .* b
                       + a .* b .* ((start - 4) .* square(a) + (start + 4) .* square(b));
    vector[N] decay = -0.5 * square(pi()) * time;
    vector[N] waves
        = sine .* (1 + 4 * cosine .* exp(3 * decay) + (12 * square(cosine) - 3) .* exp(8 * decay));
    return log(early .* images ./ (time .* sqrt(2 * pi() * time)) + pi() * late .* waves)
           + 0.25 * early .* rate .* square(start) + late .* decay;
  }

  // Each row's log likelihood under the wiener family.
  vector wiener_log_density(
      vector y, array[] int dec, vector mu, vector bs, vector ndt, vector bias) {
    int N = size(y);
    vector[N] elapsed = y - ndt;
    vector[N] past = is_above_zero(elapsed);
    vector[N] x = past .* elapsed + (1 - past);
    vector[N] time = x ./ square(bs);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] start = to_vector(dec) - side .* bias;
    vector[N] sine = sin(pi() * start);
    vector[N] cosine = cos(pi() * start);
    vector[N] towards = side .* mu .* bs;
    vector[N] tilt = towards .* (start - 0.5 * towards .* time);
    return log_passage_series(time, start, sine, cosine) + tilt - 2 * log(bs) + log(past);
  }

  // A time after ndt that is usual for each row's decision under the wiener family.
  vector wiener_middle(array[] int dec, vector mu, vector bs, vector bias) {
    int N = size(dec);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] towards = side .* mu .* bs;
    vector[N] speed = sqrt(square(towards) + 1e-12);
    vector[N] is_swift = is_positive(speed - 11);
    vector[N] start = to_vector(dec) - side .* bias;
    return square(bs) .* (is_swift .* (start ./ (speed + 3 ./ (2 - start))) + 0.2 * (1 - is_swift));
  }

  // Each row's log probability of its decision under the wiener family.
  vector wiener_logdecision(array[] int dec, vector mu, vector bs, vector bias) {
    int N = size(dec);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] towards = side .* mu .* bs;
    vector[N] speed = sqrt(square(towards) + 1e-12);
    vector[N] start = to_vector(dec) - side .* bias;
    return log(expm1(-2 * speed .* (1 - start)) ./ expm1(-2 * speed)) + (towards - speed) .* start;
  }

  // erfc(x), times exp(x^2) on the rows where the mask `far` is 1. There x must be above 17, where
  // erfc itself adds nothing to its continued fraction. `squared` is x^2.
  vector scaled_erfc(vector x, vector squared, vector far) {
    vector[rows(x)] fraction = squared + 0.5 - 0.5 ./ (squared + 2.5 - 3 ./ (squared + 4.5));
    return erfc(x) + far .* x ./ (sqrt(pi()) * fraction);
  }

  // The log probability that a diffusion with noise 1 has yet to reach its threshold where `side`
  // is 1, and that it has reached it where `side` is -1.
  vector log_wald_tail(vector time, vector drift, vector threshold, vector side) {
    int N = rows(time);
    vector[N] root = sqrt(2 * time);
    vector[N] travelled = drift .* time;
    vector[N] direct = side .* (travelled - threshold) ./ root;
    vector[N] mirror = (travelled + threshold) ./ root;
    vector[N] direct_far = is_positive(direct - 17);
    vector[N] mirror_far = is_positive(mirror - 17);
    vector[N] squared = square(direct);
    vector[N] log_weight = (2 - 2 * mirror_far) .* drift .* threshold
                           + (direct_far - mirror_far) .* squared;
    return log(scaled_erfc(direct, squared, direct_far)
               - side .* exp(log_weight) .* scaled_erfc(mirror, square(mirror), mirror_far))
           - direct_far .* squared - log(2);
  }

  // log P(a diffusion with a fixed drift ends at 0, after `time` where `late` is 1 and else by then).
  // `speed` is the drift's size. Each image of the small-time series is a Wald time, and three give
  // the lower tail up to 0.2, or the upper one if the speed is above 11. The large-time series gives
  // the upper tail from 0.2. It takes no other times.
  vector log_passage_away(vector time, vector late, vector start, vector towards, vector speed) {
    int N = rows(time);
    vector[N] by_images = 1 - late + late .* is_positive(speed - 11) .* is_positive(0.2 - time);
    vector[N] side = 2 * late .* by_images - 1;
    vector[N] early = fmin(time, 0.2);
    vector[N] nearer = 2 - start;
    vector[N] farther = 2 + start;
    vector[N] first = log_wald_tail(early, speed, start, side) - speed .* start;
    vector[N] second = log_wald_tail(early, speed, nearer, side) - speed .* nearer;
    vector[N] third = log_wald_tail(early, speed, farther, side) - speed .* farther;
    vector[N] images = first + log1p(exp(third - first) - exp(second - first));
    vector[N] after = fmax(time, 0.2);
    vector[N] decay = -0.5 * square(pi()) * after;
    vector[N] pull = square(towards);
    vector[N] waves = sin(pi() * start) ./ (pull + square(pi()));
    for (k in 2:4) {
      waves += k * sin(k * pi() * start) .* exp((k * k - 1) * decay) ./ (pull + square(k * pi()));
    }
    vector[N] log_waves = log(2 * pi() * waves) + decay - 0.5 * pull .* after;
    return by_images .* images + (1 - by_images) .* log_waves + towards .* start;
  }

  // log P(decision, Y - ndt > y) if `late`, else with <= y, under the wiener family.
  vector wiener_logtail(vector y, vector late, array[] int dec, vector mu, vector bs, vector bias) {
    int N = size(y);
    vector[N] time = y ./ square(bs);
    vector[N] side = 2 * to_vector(dec) - 1;
    vector[N] start = to_vector(dec) - side .* bias;
    vector[N] towards = side .* mu .* bs;
    vector[N] speed = sqrt(square(towards) + 1e-12);
    return log_passage_away(time, late, start, towards, speed);
  }

  // Each row's log P(decision, Y <= y) and log P(decision, Y > y) under the wiener family.
  // The tail that leads away from `middle` is computed, and the other is what remains.
  array[] vector wiener_decided_tails(vector y, vector middle, vector log_decision,
      array[] int dec, vector mu, vector bs, vector bias, vector ndt) {
    int N = rows(y);
    vector[N] past = is_above_zero(y - ndt);
    vector[N] time = past .* (y - ndt) + (1 - past) .* middle;
    vector[N] late = is_positive(y - ndt - middle);
    vector[N] away = wiener_logtail(time, late, dec, mu, bs, bias) - 1e200 * (1 - past);
    vector[N] rest = log_decision + log1m_exp(away - log_decision);
    return {late .* rest + (1 - late) .* away, late .* away + (1 - late) .* rest};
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

  // The normal score from two finite log tails, which need not add up to 1. A value with nothing on
  // one side, such as a limit that lies before the non-decision time, has a score of about 100 or
  // -100 for infinity.
  vector score_of_tails(array[] vector tails) {
    int N = rows(tails[1]);
    vector[N] total = log_sum_exp(tails[1], tails[2]);
    vector[N] none_below = is_positive(-1e100 - tails[1]);
    vector[N] none_above = is_positive(-1e100 - tails[2]);
    return normal_score((1 - none_below) .* (tails[1] - total) - 5000 * none_below,
                        (1 - none_above) .* (tails[2] - total) - 5000 * none_above);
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

  // {log I_x(a, b), log(1 - I_x(a, b))}: both tails of the beta distribution, for 0 < x < 1.
  // The fraction gives the tail in which it converges fast, and the other is its complement.
  array[] vector log_beta_tails(vector x, vector a, vector b) {
    int N = rows(x);
    vector[N] above = is_past_beta_turn(x, a, b);
    vector[N] below = 1 - above;
    vector[N] direct = a .* log(x) + b .* log1m(x) - log(beta_tail_fraction(x, a, b, below, above))
                       + lgamma(a + b) - lgamma(a) - lgamma(b);
    vector[N] complement = log1m(exp(direct));
    return {below .* direct + above .* complement, below .* complement + above .* direct};
  }

  // Each row's normal score, inv_Phi(P(Y <= y)), under the beta family.
  vector beta_score(vector y, vector logit_mu, vector phi) {
    int N = size(y);
    vector[N] past = is_above_zero(y);
    vector[N] short = is_positive(1 - y);
    vector[N] inside = past .* short;
    vector[N] x = inside .* y + (1 - inside) * 0.5;
    vector[N] a = phi .* inv_logit(logit_mu);
    vector[N] b = phi .* inv_logit(-logit_mu);
    array[2] vector[N] tails = log_beta_tails(x, a, b);
    return normal_score(tails[1], tails[2]);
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
  int<lower=1> N;                           // rows
  vector[N] rt;                             // the outcome
  vector[N] confidence;                     // the outcome
  array[N] int<lower=0, upper=1> response;  // 1 at the upper boundary
  vector[N] stimulus;                       // column of the data
}
transformed data {
  real fastest_rt = min(rt);  // what the non-decision time must stay below
  vector[N] abs_stimulus = abs(stimulus);
  vector[N] correct;
  for (n in 1:N) {
    correct[n] = response[n] == (stimulus[n] > 0);
  }
  // The copula takes rows together if their values have the same pattern of ranks: 0 for a point, 1
  // for an interval with two ends, 2 for one with one end, and 3 for no value.
  int N_margins = 2;
  array[N_margins] vector[N] score_ranks = rep_array(rep_vector(3, N), N_margins);
  // -1 where there is only a lower end
  array[N_margins] vector[N] interval_sides = rep_array(rep_vector(1, N), N_margins);
  score_ranks[1] = rep_vector(0, N);
  score_ranks[2] = rep_vector(0, N);
  array[N] int pattern_rows = rows_by_pattern(score_ranks);
  int N_patterns = size(counts_by_pattern(score_ranks, pattern_rows));
  array[N_patterns, 5] int pattern_counts = counts_by_pattern(score_ranks, pattern_rows);
  array[N_patterns, N_margins] int pattern_outcomes =
      margins_by_pattern(score_ranks, pattern_rows[pattern_counts[:, 1]]);
}
parameters {
  real b_rt_Intercept;                     // intercept of rt
  real b_rt_stimulus;                      // effect of stimulus on rt
  real b_confidence_Intercept;             // intercept of confidence, on the logit scale
  real b_confidence_abs_stimulus;          // effect of abs(stimulus) on confidence
  real b_confidence_correct;               // effect of correct on confidence
  real<lower=0> bs_rt;                     // boundary separation of rt
  real<lower=0, upper=fastest_rt> ndt_rt;  // non-decision time of rt
  real<lower=0, upper=1> bias_rt;          // relative starting point of rt
  real<lower=0> phi_confidence;            // precision of confidence
  cholesky_factor_corr[2] L_rescor;        // Cholesky factor of the correlations of rt, confidence
}
model {
  vector[N] mu_rt = b_rt_Intercept + b_rt_stimulus * stimulus;
  vector[N] logit_mu_confidence = b_confidence_Intercept
      + b_confidence_abs_stimulus * abs_stimulus + b_confidence_correct * correct;

  // Default priors
  b_confidence_correct ~ student_t(3, 0, 2.5);
  // ndt_rt has a flat prior between its bounds.
  bias_rt ~ beta(1, 1);
  phi_confidence ~ lognormal(2, 2);
  L_rescor ~ lkj_corr_cholesky(2);
  // AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen would
  // scale them.
  b_rt_Intercept ~ student_t(3, 0, 2.5);
  b_rt_stimulus ~ student_t(3, 0, 2.5);
  b_confidence_Intercept ~ student_t(3, 0, 2.5);
  b_confidence_abs_stimulus ~ student_t(3, 0, 2.5);
  bs_rt ~ student_t(3, 0, 2.5);

  // Likelihood
  // Each value is a point, or an interval, on its margin's normal scale.
  array[N_margins] vector[N] score_low = rep_array(rep_vector(0, N), N_margins);
  array[N_margins] vector[N] score_high = rep_array(rep_vector(0, N), N_margins);
  // rt
  target += sum(wiener_log_density(rt, response, mu_rt, rep_vector(bs_rt, N),
      rep_vector(ndt_rt, N), rep_vector(bias_rt, N)));
  {
    vector[N] middle_rt =
        wiener_middle(response, mu_rt, rep_vector(bs_rt, N), rep_vector(bias_rt, N));
    vector[N] log_decision_rt =
        wiener_logdecision(response, mu_rt, rep_vector(bs_rt, N), rep_vector(bias_rt, N));
    array[2] vector[N] tails = wiener_decided_tails(rt, middle_rt, log_decision_rt, response,
        mu_rt, rep_vector(bs_rt, N), rep_vector(bias_rt, N), rep_vector(ndt_rt, N));
    score_high[1] = score_of_tails(tails);
  }
  // confidence
  confidence ~ beta(inv_logit(logit_mu_confidence) .* phi_confidence,
      inv_logit(-logit_mu_confidence) .* phi_confidence);
  score_high[2] = beta_score(confidence, logit_mu_confidence, rep_vector(phi_confidence, N));
  target += sum(gaussian_copula_exact(score_low, score_high, L_rescor, interval_sides,
      pattern_rows, pattern_outcomes, pattern_counts));
}
generated quantities {
  matrix[2, 2] rescor = multiply_lower_tri_self_transpose(L_rescor);  // correlations
}
