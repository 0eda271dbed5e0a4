"""R source for the models that RLearner knows by name, and for running any fit and predict pair."""

from ._session import Code

# Each pair is fit(x, y, ...) and predict(model, x). x is a data frame; y is numeric, or a factor of
# classes, and then the prediction is their probabilities.
MODELS = {
    "mgcv::gam": (
        """function(x, y, ...) {
          most <- min(10, 1 + nrow(x) %/% (2 * ncol(x)))
          term <- function(name) {
            k <- min(most, length(unique(x[[name]])))
            if (is.factor(x[[name]]) || k < 3) as.name(name) else call("s", as.name(name), k = k)
          }
          right <- Reduce(function(a, b) call("+", a, b), lapply(names(x), term))
          defaults <- list(formula = eval(call("~", quote(y), right)))
          if (nlevels(y) == 2) defaults$family <- binomial()
          if (nlevels(y) > 2) {
            defaults$formula <- c(defaults$formula, rep(list(eval(call("~", right))), nlevels(y) - 2))
            defaults$family <- mgcv::multinom(nlevels(y) - 1)
          }
          x$y <- if (is.factor(y)) as.integer(y) - 1 else y
          do.call(mgcv::gam, c(modifyList(defaults, list(...)), list(data = quote(x))))
        }""",
        'function(model, x) predict(model, x, type = "response")',
    ),
    "ranger::ranger": (
        """function(x, y, ...) {
          defaults <- list(num.threads = 1, respect.unordered.factors = "order", verbose = FALSE)
          given <- list(x = quote(x), y = quote(y), probability = is.factor(y))
          do.call(ranger::ranger, c(given, modifyList(defaults, list(...))))
        }""",
        "function(model, x) predict(model, x, num.threads = 1, verbose = FALSE)$predictions",
    ),
    # The design keeps its column of ones, since glmnet refuses a single column.
    "glmnet::cv.glmnet": (
        """function(x, y, ...) {
          family <- if (!is.factor(y)) "gaussian" else if (nlevels(y) == 2) "binomial" else "multinomial"
          given <- list(x = quote(model.matrix(~ ., x)), y = quote(y))
          do.call(glmnet::cv.glmnet, c(given, modifyList(list(family = family), list(...))))
        }""",
        'function(model, x) predict(model, model.matrix(~ ., x), s = "lambda.min", type = "response")',
    ),
}

# Stands in for a named model when no column varies.
MEAN = (
    "function(x, y, ...) if (is.factor(y)) as.vector(table(y)) / length(y) else mean(y)",
    "function(model, x) matrix(model, nrow(x), length(model), byrow = TRUE)",
)

_FRAME = """
  as_factor <- function(codes, labels) factor(codes, seq_along(labels) - 1, make.unique(labels))
  for (name in names(levels)) columns[[name]] <- as_factor(columns[[name]], levels[[name]])
  x <- list2DF(columns, n)
"""

FIT = Code(
    "function(fit, columns, levels, n, y, classes, options) {"
    + _FRAME
    + """
  if (length(classes)) y <- as_factor(y, classes)
  model <- do.call(eval(fit, new.env(parent = globalenv())), c(list(quote(x), quote(y)), options))
  serialize(list(model = model, namespaces = loadedNamespaces()), NULL, xdr = FALSE)
}"""
)

PREDICT = Code(
    "function(predictor, fitted, columns, levels, n, classes) {"
    + _FRAME
    + """
  fitted <- unserialize(fitted)
  # In another process, the package that holds the model's predict method is not loaded yet.
  for (package in fitted$namespaces) requireNamespace(package, quietly = TRUE)
  values <- eval(predictor, new.env(parent = globalenv()))(fitted$model, x)
  if (is.data.frame(values)) values <- as.matrix(values)
  if (!is.numeric(values)) stop("the predict function must return numbers, not a ", class(values)[1])
  if (length(classes) && is.matrix(values) && setequal(colnames(values), classes)) values <- values[, classes]
  as.double(values)
}"""
)
