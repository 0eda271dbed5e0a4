"""Every call in the manual's table of tests runs as it is written."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pycit

PAGE = (Path(__file__).parent.parent / "docs/choosing.md").read_text(encoding="utf-8")
CELLS = [line.split(" | ")[1] for line in PAGE.splitlines() if line.startswith("| ")]
CALLS = [call.replace(r"\|", "|") for cell in CELLS for call in re.findall("`(.+?)`", cell)]


@pytest.fixture(scope="module")
def names():
    rng, rows = np.random.default_rng(0), np.arange(240)
    z, age, own, noise = rng.normal(size=(4, len(rows)))
    df = pd.DataFrame({"x": z + own, "y": z + noise, "z": z, "age": age, "w": 1 + rng.random(len(rows))}).assign(
        visits=rng.poisson(np.exp(z)),
        days=rng.exponential(np.exp(z)),
        died=rng.random(len(rows)) < 0.6,
        treated=rng.random(len(rows)) < 0.5,
        arm=rng.choice(["control", "low", "high"], len(rows)),
        date=pd.date_range("2020", periods=len(rows)),
        school=rows // 8,
        firm=rows // 12,
        year=rows % 12,
        stratum=rows // 60,
        psu=rows // 10,
    )
    imputed = (df.assign(z=z + (rows < 20) * rng.normal(size=len(rows))) for _ in range(3))
    return vars(pycit) | {"df": df} | dict(zip(("first", "second", "third"), imputed, strict=True))


@pytest.mark.parametrize("call", [call for call in CALLS if not call.startswith("adapters.")])
def test_a_call_runs(call, names):
    assert eval(call.replace("...", '"y ~ x | z", data=df'), names) is not None


def test_the_table_names_every_test_and_only_adapters_that_exist():
    assert set(pycit.methods.TESTS) <= {call.partition("(")[0] for call in CALLS}
    assert set(re.findall(r"adapters\.(\w+)", PAGE)) <= set(pycit.adapters.__all__)
