# Rscript designs.R: writes designs.json, the designs that brms makes of each formula on table.csv.
suppressPackageStartupMessages({
  library(brms)
  library(splines)
})
# Levels sort ignoring case in the usual locales, but not in C.
table <- transform(read.csv("table.csv"), f = factor(f, c("a", "B", "c")), m = factor(m))

formulas <- c(
  "1", "x", "x + z", "x:z", "x*z", "x*z*w", "f", "flag", "factor(u)", "factor(s)", "f + h", "f*h",
  "f:h", "f*x", "x*f", "f:x", "x + f:x", "f + f:x", "h + f:h", "f:h + x", "f*h*m", "f*h*x",
  "f:h:x", "f + h:m", "f:h + f:m", "x:f + x:h", "flag*x", "flag:x", "flag*f", "flag:h",
  "f/x", "f/h", "f/h/m", "(f + h)/x", "f/(x + z)", "x %in% f", "f + h %in% f",
  "(x + z + f)^2", "(f + h + m)^2", "(x + z):f", "(x + z)*(f + h)", "x^2", "x + x", "x:x",
  "x*z - x:z", "f*h - f", "f*x - x", "f*h*m - f:h:m",
  "0 + x", "x - 1", "-1 + f", "0 + f", "0 + flag", "0 + f + h", "0 + x + f", "0 + f*h", "0 + f:h",
  "0 + f:x", "0 + f*x", "0 + x:f + h", "0 + f/x", "0 + f + 1", "0 + Intercept + x",
  "0 + Intercept + f",
  "I(x^2)", "x + I(x*z)", "I(x > 0)", "I(x > 0)*f", "I(f == 'a')", "log(z)", "log(z):f",
  "sqrt(z) + exp(x) + abs(x)", "scale(x)", "scale(x)*f", "scale(log(z))", "scale(x, scale=FALSE)",
  "poly(x, 1)", "poly(x, 3)", "poly(x, 2)*h", "poly(x, 2):f", "poly(x, 2, raw=TRUE)",
  "bs(x)", "bs(x, df=5)", "bs(x, df=4, degree=2)", "bs(x, degree=1, df=3)", "0 + bs(x, df=4)",
  "bs(x, df=4):h", "C(f, sum)", "C(f, contr.sum)", "C(f, sum)*C(m, sum)", "C(f, sum)*x",
  "C(f, sum):x", "0 + C(f, sum)", "C(f, sum)*h", "C(f, treatment)",
  "offset(x)", "x + offset(log(z))", "f + offset(x) + offset(w)", "0 + x + offset(w)",
  "gap", "gap*f + (gap | g)", "scale(gap)", "gap + scale(z)", "gap + poly(z, 2)", "gap + bs(z, df=4)",
  "(1 | g)", "x + (x | g)", "x + (1 + x || g)", "x + (0 + x | g)", "x + (x - 1 | g)", "(x | g)",
  "x + (1 | g) + (0 + x | g)", "f + (f | g)", "f + (0 + f | g)", "f + (f || g)", "(0 + f || g)",
  "(flag | g)", "(0 + flag | g)", "(x*h | g)", "(0 + x:h | g)", "(0 + h:m | g)", "(h/x | g)",
  "0 + f + (f | g)", "f + (1 | g) + (0 + f | g)", "(poly(x, 2) | g)",
  "(scale(x) | g)", "(log(z) | g)", "(1 | g) + (1 | s)", "(x | g) + (z || s)", "(1 | g:s)",
  "(1 | g/s)", "(x | g/s)", "(1 | g/s/h)", "(1 | g + s)", "(1 | p | g) + (0 + x | p | g)",
  "(x | gr(g))", "(x | gr(g, cor=FALSE))", "0 + (1 | g)"
)

design <- function(right) {
  formula <- as.formula(paste("count ~", right))
  if (grepl("C(", right, fixed = TRUE)) {  # brms does not take C(), so R alone is the reference
    return(list(columns = as.list(as.data.frame(model.matrix(formula, table))), offset = 0))
  }
  data <- suppressWarnings(make_standata(formula, table, poisson))
  bars <- suppressWarnings(brm(formula, table, poisson, empty = TRUE, backend = "mock"))$ranef
  effects <- lapply(seq_len(NROW(bars)), function(i) {
    with(bars[i, ], list(
      group = group, name = coef, block = id, correlated = cor,
      level = attr(bars, "levels")[[group]][data[[paste0("J_", id)]]],
      column = data[[paste("Z", id, cn, sep = "_")]]
    ))
  })
  offset <- if (is.null(data$offsets)) 0 else data$offsets
  list(columns = as.list(as.data.frame(data$X)), offset = offset, effects = effects)
}

json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = 6)
lines <- sapply(formulas, function(right) paste0(json(right), ": ", json(design(right))))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "designs.json")
