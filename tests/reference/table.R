# Rscript table.R: simulates table.csv, which every comparison in this folder uses.
set.seed(1)
n <- 36
shuffled <- function(levels) sample(rep_len(levels, n))
table <- data.frame(
  x = rnorm(n), z = runif(n, 1, 3), w = runif(n, 0.5, 2), u = shuffled(1:4),
  expand.grid(f = c("a", "B", "c"), h = c("no", "yes"), m = c("p", "q"))[shuffled(1:12), ],
  flag = shuffled(c(TRUE, FALSE)), g = shuffled(c("g1", "g2", "g3", "g4")), s = shuffled(8:10),
  y = rnorm(n, 1), y2 = rnorm(n), rt = 0.3 + rlnorm(n, -0.5, 0.5), angle = runif(n, -2, 3),
  share = rbeta(n, 3, 2), hit = shuffled(0:1), count = rpois(n, 2), n = shuffled(8:12),
  rating = shuffled(1:4), pick = shuffled(c("left", "mid", "right")),
  side = shuffled(c("none", "none", "left", "right")), code = shuffled(c(-1, 0, 0, 1, 2))
)
table <- transform(
  table,
  amount = rt * hit, slider = pmin(1, pmax(0, 2 * share - 0.7)), y_end = y + w, rt_end = rt + w,
  count_end = count + u, gap = replace(x, c(3, 20), NA)
)
is_real <- sapply(table, is.double)
table[is_real] <- round(table[is_real], 2)
write.csv(table, "table.csv", row.names = FALSE, quote = FALSE)
