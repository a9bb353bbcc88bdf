# R's model matrices for true-or-false columns and sum coding. Run in this folder.
rows <- expand.grid(t = c(FALSE, TRUE), s = c(FALSE, TRUE), g = c("a", "b", "c"))
rows$x <- c(3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8)
formulas <- c("t / x", "t:x", "t * x", "x + t:x", "t / g", "g / t", "t / s", "t * s * x", "I(x > 3):x", "C(g, sum) * x")
matrices <- lapply(formulas, function(terms) unname(model.matrix(as.formula(paste("~", terms)), rows)[, -1]))
names(matrices) <- sub("sum", "Sum", formulas)
jsonlite::write_json(list(rows = rows, matrices = matrices), "flag_matrices.json")
