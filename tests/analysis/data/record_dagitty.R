# Records dagitty's implied independences on random graphs with latent nodes: Rscript record_dagitty.R > dagitty.json
library(dagitty)
set.seed(1)
random_graph <- function(number) {
  nodes <- sample(letters[seq_len(sample(5:10, 1))])
  pairs <- combn(nodes, 2)
  kinds <- sample(c("->", "<->", ""), ncol(pairs), TRUE, c(runif(1, 0.25, 0.5), 0.04, 0.65))
  marked <- sample(nodes, 3)
  latent <- paste(marked[seq_len(sample(2, 1))], "[latent]")
  edges <- paste(pairs[1, ], kinds, pairs[2, ])[kinds != ""]
  as.character(dagitty(paste("dag {", paste(c(nodes, latent, edges), collapse = "\n"), "}")))
}
record <- function(text) {
  implied <- lapply(impliedConditionalIndependencies(dagitty(text)), function(one) c(one$X, one$Y, unlist(one$Z)))
  jsonlite::toJSON(list(graph = jsonlite::unbox(text), implied = unname(implied)))
}
written <- c(
  "dag { a -> b <- c -> d; a -> {e f} -> g }",
  "dag { {a b} -> {c -> d} e -> a f <-> d [pos=\"1,2\"] }",
  "dag { bb=\"0,0,1,1\" \"blood pressure\" [exposure,pos=\"-1.5,0.2\"] u [unobserved] age.1 -> \"blood pressure\" <- u -> y_2 -> z }",
  "a -> b -> c d"
)
lines <- sapply(c(sapply(1:100, random_graph), written), record)
cat(sprintf("{\"dagitty\": \"%s\", \"graphs\": [\n%s\n]}\n", packageVersion("dagitty"), paste(lines, collapse = ",\n")))
