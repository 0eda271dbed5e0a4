"""Effects, censored times, imputations and sensitivity reach the library as they are."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import pycit
from pycit.analysis import sensitivity
from pycit.analysis.screens import runs
from pycit.cli import main

N = 150
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=["x", "a", "b"])
DATA["arm"] = RNG.choice(["control", "active", "other"], N)
DATA["y"] = (DATA.x + DATA.a + RNG.normal(size=N)).round(3)
DATA["ill"] = (DATA.y > 0).astype(int)
DATA["days"], DATA["died"] = RNG.exponential(100, N).round(1), RNG.integers(0, 2, N)
IMPUTED = [DATA.assign(a=DATA.a.mask(DATA.index < 40, RNG.normal(size=N).round(3))) for _ in range(3)]
FORMULA = "y ~ x | a + b"


@pytest.fixture(autouse=True)
def file(run):
    DATA.to_csv("d.csv", index=False)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("ill ~ x | a", {"scale": "odds_ratio"}),
        ("Surv(days, died) ~ x | a", {}),
        ("Surv(days, arm == 'other') ~ x | a", {}),
        ("y ~ C(arm, Treatment('control')) | a", {}),
    ],
)
def test_outcomes_and_references(run, formula, options):
    flags = [f"--{keyword}={value}" for keyword, value in options.items()]
    assert run("test", "d.csv", formula, *flags)[0] == pycit.gcm(formula, data=DATA, rng=0, **options).to_dict()


def test_censored_times_in_a_screen(run):
    y, data = "Surv(days, died)", DATA[["x", "a", "days", "died"]]
    data.to_csv("e.csv", index=False)
    expected = pycit.screen(data, y, rng=0).to_dict()
    assert run("screen", "e.csv", y)[0] == run("screen", "d.csv", y, "--features", "x", "a")[0] == expected


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_the_lowest_code_is_the_reference(run, write):
    file, data = f"d.{write.__name__[-3:]}", DATA.assign(x=(DATA.x > 0).astype(float))
    write(data, file, variable_value_labels={"x": {0: "smoker", 1: "quit"}})
    estimate = run("test", file, FORMULA)[0]["estimate"]
    assert estimate > 1 and estimate == pytest.approx(pycit.gcm(FORMULA, data=data, rng=0).effect.estimate)


def test_imputations_in_several_files_or_in_one(run):
    files = [f"{j}.csv" for j in range(3)]
    for frame, name in zip(IMPUTED, files, strict=True):
        frame.to_csv(name, index=False)
    original = DATA.assign(a=DATA.a.mask(DATA.index < 40))
    stacked = pd.concat([original, *IMPUTED], keys=range(4), names=[".imp", ".id"])
    stacked.to_csv("long.csv")
    expected = pycit.gcm(FORMULA, data=IMPUTED, rng=0).to_dict()
    assert run("test", *files, FORMULA)[0] == run("test", "long.csv", FORMULA, "--imputation", ".imp")[0] == expected
    assert (
        run("test", *files, FORMULA, "--by", "ill")[0]
        == pycit.by_group(FORMULA, data=IMPUTED, by=["ill"], rng=0).to_dict()
    )

    Path("g.txt").write_text(graph := "dag { x -> y <- a }")
    checked = pycit.check_dag(graph, IMPUTED, method="gcm", rng=0).to_dict()
    assert run("dag", *files, "g.txt", "--method", "gcm")[0] == checked
    screened = pycit.screen(IMPUTED, "y", ["x", "a"], rng=0).to_dict()
    assert run("screen", *files, "y", "--features", "x", "a")[0] == screened

    original.to_csv("gaps.csv")
    assert "pass the completed files" in run("test", "gaps.csv", FORMULA)[1]
    stacked.query("`.imp` == 0 or `.id` < 40").to_csv("long.csv")
    assert "must hold all the rows" in run("test", "long.csv", FORMULA, "--imputation", ".imp")[1]
    assert "differ in their rows" in run("test", "0.csv", "long.csv", FORMULA)[1]


def test_sensitivity(run):
    expected = sensitivity(FORMULA, data=DATA, benchmark=["a", ["a", "b"]], multiples=[0.1, 0.2], rng=0)
    flags = ["--benchmark", "a", "--benchmark-group", "a", "b", "--multiples", "0.1", "0.2"]
    assert run("sensitivity", "d.csv", FORMULA, *flags)[0] == expected.to_dict()
    row = "arm: other vs active"
    assert row in run("sensitivity", "d.csv", "y ~ arm | a")[1]
    expected = sensitivity("y ~ arm | a", data=DATA, effect=row, rng=0)
    assert run("sensitivity", "d.csv", "y ~ arm | a", "--effect", row)[0] == expected.to_dict()


def test_an_interrupted_screen_writes_its_finished_rows(capsys, monkeypatch):
    calls, attempt = iter(range(2)), runs.attempt

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return attempt(*arguments)

    monkeypatch.setattr(runs, "attempt", interrupted)
    assert main(["screen", "d.csv", "y", "--features", "x", "a", "b", "days", "--n-jobs=1", "-o", "r.json"]) == 130
    assert json.loads(Path("r.json").read_text())["partial"] and "2 rows to go" in capsys.readouterr().err
