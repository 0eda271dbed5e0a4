"""What R's survival, glm and mitools, and DoubleML, give on seeded tables. Run as a module to record it again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

FILE = Path(__file__).with_name("peers.json")
COX = """function(time, event, x, z, w) {
  library(survival)
  null <- coxph(Surv(time, event) ~ z, weights = w)
  at_null <- coxph(Surv(time, event) ~ x + z, weights = w, init = c(0, coef(null)), iter.max = 0)
  full <- coxph(Surv(time, event) ~ x + z, weights = w, robust = TRUE)
  scores <- residuals(at_null, "score") * w
  inverse <- if (is.null(at_null$naive.var)) at_null$var else at_null$naive.var
  efficient <- as.double(scores %*% inverse[, 1] / inverse[1, 1])
  list(z = sum(efficient) / sqrt(sum((efficient - mean(efficient))^2)), model_z = sum(efficient) * sqrt(inverse[1, 1]),
       coefficient = coef(full)[[1]], std_error = sqrt(full$var[1, 1]))
}"""
GLM = """function(y, x, z, family) as.double(coef(glm(y ~ x + z, family = family))[[2]])"""
CLOGIT = """function(y, x, z, set) {
  library(survival)
  fit <- clogit(y ~ x + z + strata(set), method = "exact")
  as.double(coef(fit)[1:3])
}"""
POOL = """function(estimates, variances, df) {
  pooled <- mitools::MIcombine(as.list(estimates), as.list(variances), df.complete = df)
  as.double(c(coef(pooled), sqrt(vcov(pooled)), pooled$df))
}"""
SHARES = 0.05, 0.12  # of x and of y
COX_CASES = ("plain", "ties", "weights")


def table(case="plain"):
    r = np.random.default_rng(0)
    a, b, own = r.normal(size=(3, 400))
    x = 0.5 * a + own
    linear = 0.15 * x + 0.6 * a - 0.4 * b
    time, end = r.exponential(np.exp(-linear)), r.exponential(2 * np.exp(0.3 * x))
    if case != "plain":
        time, end = np.ceil(4 * time), np.ceil(4 * end)
    frame = pd.DataFrame({"a": a, "b": b, "x": x, "time": np.minimum(time, end), "event": 1.0 * (time <= end)})
    outcomes = {"yes": 1.0 * (linear + r.logistic(size=400) > 0), "count": 1.0 * r.poisson(np.exp(linear))}
    return frame.assign(
        **outcomes, y=linear + r.normal(size=400), w=r.uniform(0.5, 2, 400) if case == "weights" else 1.0
    )


def matched():
    """One set of 150 rows, and 120 of 1 to 12, with any number of cases."""
    r = np.random.default_rng(2)
    sets = np.repeat(np.arange(121), [150, *r.integers(1, 13, 120)])
    (a, b, own), effect = r.normal(size=(3, len(sets))), r.normal(size=121)[sets]
    x, arm = 0.5 * a + effect + own, r.choice(3, len(sets))
    yes = 1.0 * (effect + 0.5 * x + 0.4 * arm - 0.6 * a + r.logistic(size=len(sets)) > 0)
    return pd.DataFrame({"set": sets, "a": a, "b": b, "x": x, "arm": arm, "yes": yes})


def imputations():
    frame, r = table(), np.random.default_rng(1)
    return [frame.assign(a=np.where(frame.index % 3, frame.a, r.normal(size=400))) for _ in range(5)]


def from_r():
    from pycit.r_compat._session import Code, call

    found = {}
    for case in COX_CASES:
        frame = table(case)
        columns = {name: frame[name].to_numpy() for name in ("time", "event", "x", "w")}
        found[case] = {k: v.tolist() for k, v in call(Code(COX), **columns, z=frame[["a", "b"]].to_numpy()).items()}
    frame = table()
    for name, family in ("yes", "binomial"), ("count", "poisson"):
        columns = {"y": frame[name].to_numpy(), "x": frame.x.to_numpy(), "z": frame[["a", "b"]].to_numpy()}
        found[name] = call(Code(GLM), **columns, family=family).tolist()
    frame = matched()
    x, z = np.column_stack([frame.x, frame.arm == 1, frame.arm == 2]), frame[["a", "b"]].to_numpy()
    found["clogit"] = call(Code(CLOGIT), y=frame.yes.to_numpy(), x=x, z=z, set=frame.set.to_numpy(float)).tolist()
    # Least squares with its HC0 variance, which is what gcm gives for each frame.
    fits = [_least_squares(frame) for frame in imputations()]
    found["pooled"] = call(Code(POOL), estimates=np.array(fits)[:, 0], variances=np.array(fits)[:, 1], df=396).tolist()
    return found


def _least_squares(frame):
    projection = np.linalg.pinv(np.column_stack([frame[["x", "a", "b"]], np.ones(len(frame))]))
    slopes = projection @ frame.y
    errors = frame.y - frame[["x", "a", "b"]] @ slopes[:3] - slopes[3]
    return slopes[0], projection[0] ** 2 @ errors**2


def from_doubleml():
    """The bounds for a confounder with SHARES, on in-sample least-squares residuals."""
    from doubleml import DoubleMLData, DoubleMLPLR
    from sklearn.linear_model import LinearRegression

    frame = table()
    z = frame[["a", "b"]]
    fitted = {
        name: LinearRegression().fit(z, frame[[column]]).predict(z) for name, column in (("ml_l", "y"), ("ml_m", "x"))
    }
    model = DoubleMLPLR(DoubleMLData(frame, "y", "x", ["a", "b"]), LinearRegression(), LinearRegression())
    model.fit(external_predictions={"x": fitted}).sensitivity_analysis(cf_d=SHARES[0], cf_y=SHARES[1])
    found = model.sensitivity_params
    return {"bounds": [float(found["theta"][end][0]) for end in ("lower", "upper")], "rv": float(found["rv"][0])}


if __name__ == "__main__":
    FILE.write_text(json.dumps({"r": from_r(), "doubleml": from_doubleml()}) + "\n")
