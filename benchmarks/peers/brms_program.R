# Rscript brms_program.R FOLDER: from arguments.R and table.csv, writes brms's program and data.
suppressPackageStartupMessages(library(brms))
setwd(commandArgs(trailingOnly = TRUE)[1])

arguments <- c(source("arguments.R")$value, list(data = read.csv("table.csv")))
program <- list(
  code = as.character(do.call(make_stancode, arguments)),
  data = unclass(do.call(make_standata, arguments)),
  version = as.character(packageVersion("brms"))
)
jsonlite::write_json(program, "program.json", auto_unbox = TRUE, digits = NA)
