# Rscript r_bridge.R SCRIPT FUNCTION FOLDER
# Calls FUNCTION of SCRIPT on the arrays in FOLDER, and writes there the list that it returns.
# r_bridge.py is the other end, and describes the files.

need <- function(package) {
  if (!suppressMessages(require(package, character.only = TRUE, quietly = TRUE))) {
    message("the R package ", package, " is not installed")
    quit(status = 3)
  }
}

read_array <- function(path) {
  numbers <- readBin(path, "double", file.size(path) / 8)
  values <- numbers[-seq_len(1 + numbers[1])]
  if (numbers[1] > 1) array(values, numbers[1 + seq_len(numbers[1])]) else values
}

write_array <- function(values, path) {
  shape <- dim(as.array(values))
  writeBin(as.double(c(length(shape), shape, values)), path)
}

arguments <- commandArgs(trailingOnly = TRUE)
source(arguments[1])
paths <- list.files(arguments[3], "\\.in$", full.names = TRUE)
inputs <- setNames(lapply(paths, read_array), sub("\\.in$", "", basename(paths)))
outputs <- do.call(arguments[2], inputs)
for (name in names(outputs)) write_array(outputs[[name]], file.path(arguments[3], paste0(name, ".out")))
