"""What a fit is expected to cost, from the size of its data and the kind of its model.

A cost is in nominal seconds: a formula's value, the same on every machine and under any load. It only decides
where work runs, so an error costs time and never changes a result.
"""

from numbers import Integral

from pycit._base import LearnerLike

# A pass over the data is about one tree of a forest, or one fit of the default learner.
_COST_OF_A_PASS = 1e-3
_COST_OF_A_CELL = 5e-7
# From timings of `gcm` on 500 x 5. Other names, "auto" among them, count as one pass.
_PASSES = {
    "linear": 0.05,
    "spline": 15,
    "kernel_ridge": 20,
    "quadratic_ridge": 20,
    "lasso": 40,
    "boosting": 40,
    "forest": 100,
}
_FITS_IN_A_SEARCH = 20  # five folds of a few candidates


def fit_cost(n_rows: int, n_columns: int, n_passes: float = 1.0) -> float:
    return n_passes * (_COST_OF_A_PASS + _COST_OF_A_CELL * n_rows * n_columns)


def passes_of(model: LearnerLike) -> float:
    """The passes over the data in one fit of a named learner, or of an estimator as its parameters state them."""
    if isinstance(model, str):
        return _PASSES.get(model, 1.0)
    parameters = model.get_params(deep=True) if hasattr(model, "get_params") else {}
    members = 0
    for path, value in parameters.items():
        name = path.rpartition("__")[2]
        # Boosting and networks use up max_iter. A solver, which has no learning rate, stops long before.
        is_rounds = name == "max_iter" and path.removesuffix(name) + "learning_rate" in parameters
        if (name == "n_estimators" or is_rounds) and isinstance(value, Integral):
            members += int(value)
    # The steps of a pipeline add up, and a search repeats them all.
    searches = any(path.rpartition("__")[2] == "cv" for path in parameters)
    return max(1, members) * (_FITS_IN_A_SEARCH if searches else 1)
