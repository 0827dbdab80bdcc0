# Rscript smooths.R: writes smooths.json.
#
# A smooth's columns are only fixed up to sign and rotation. So this keeps what they imply: the
# posterior mean at new rows, when sigma is 1, the j-th sds is 2 + j and the coefficients' priors are
# flat. That is from brms's matrices, and also from mgcv's own fit where each smooth has one penalty.
suppressPackageStartupMessages({
  library(brms)
  library(splines)
})

# Irrational steps spread the values without a generator, so that Python can make the same table.
made <- function(n) {
  i <- seq_len(n)
  d <- data.frame(x = round(9 * ((i * sqrt(2)) %% 1)^1.5, 4), z = round(4 * ((i * sqrt(3)) %% 1) - 1, 4),
                  w = round(1 + (i * sqrt(5)) %% 1, 4), f = factor(c("a", "b", "c")[i %% 3 + 1]))
  transform(d, o = ordered(f), y = sin(x) * w + z^2 / 3 + cos(7 * i))
}
new <- data.frame(x = c(-3, 0.5, 2, 4.4, 8, 13), z = c(0, -2.5, 1, 2, 5, 4), w = c(1, 2, 1.5, 3, -1, 1),
                  f = factor(c("a", "b", "c")), o = ordered(c("a", "b", "c")), y = 0)

smooth <- function(right, rows = 90, knots = NULL, ours = right) {
  table <- made(rows)
  formula <- as.formula(paste("y ~", right))
  fit <- brm(formula, table, knots = knots, empty = TRUE, backend = "mock")
  parts <- function(data) {
    blocks <- data[grep("^Zs_", names(data))]
    list(plain = cbind(data$X, data$Xs), scaled = do.call(cbind, Map(`*`, blocks, 2 + seq_along(blocks))),
         count = length(blocks))
  }
  old <- parts(standata(fit))
  at <- parts(standata(fit, newdata = new))
  penalty <- diag(c(rep(0, ncol(old$plain)), rep(1, ncol(old$scaled))))
  weights <- qr.solve(rbind(cbind(old$plain, old$scaled), penalty), c(table$y, 0 * diag(penalty)))
  found <- list(right = ours, rows = rows, brms = drop(cbind(at$plain, at$scaled) %*% weights))
  if (!grepl("t2", right)) {
    own <- mgcv::gam(formula, data = table, knots = knots, sp = (2 + seq_len(old$count))^-2)
    found$mgcv <- as.vector(predict(own, new))
  }
  found
}

smooths <- c(
  lapply(c(
    "s(x)", "s(x, k=4)", "s(log(w + 2), k=6) + s(z)", "s(x, z)", "s(x, z, w, k=16)", "s(x, bs='cr')",
    "s(x, bs='cc', k=7)", "f + s(x, by=f)", "o + s(x) + s(x, by=o, k=5)", "s(x, by=w)",
    "s(x, by=w, bs='cc')", "t2(x, z)", "t2(x, z, k=c(6, 4))", "t2(x, z, bs='tp')", "t2(x, z, by=w, k=4)",
    "t2(x, z, bs=c('cc', 'cr'))", "f + t2(x, z, by=f, k=4)", "t2(x, z, w, k=4)"
  ), smooth),
  list(
    smooth("s(x, bs='cc')", knots = list(x = c(0, 12)), ours = "s(x, bs='cc', knots=c(0, 12))"),
    smooth("s(x, bs='cr', k=4)", knots = list(x = c(1, 2, 5, 8)), ours = "s(x, bs='cr', knots=c(1, 2, 5, 8))"),
    smooth("s(x)", 2600), smooth("s(x, z, k=12)", 2600)
  )
)

spline <- function(right) {
  basis <- eval(str2lang(right), made(90))
  list(right = right, columns = unname(suppressWarnings(predict(basis, new$x))[, , drop = FALSE]))
}
splines <- lapply(c(
  "bs(x, knots=c(1, 2))", "bs(x, knots=3, degree=1)", "bs(x, knots=c(5, 2), Boundary.knots=c(-1, 10))",
  "bs(x, df=5, Boundary.knots=c(1, 8))", "ns(x)", "ns(x, 2)", "ns(x, df=5)", "ns(x, knots=c(1, 2, 6))",
  "ns(x, df=3, Boundary.knots=c(1, 8))"
), spline)

lines <- sapply(c(smooths, splines), jsonlite::toJSON, auto_unbox = TRUE, digits = I(10))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "smooths.json")
