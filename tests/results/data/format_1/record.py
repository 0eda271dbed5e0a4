"""The calls behind the files in this folder. Run it only with pycit 0.1.0, the first to write format 1."""

import dataclasses
import json
import pickle
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import pycit

FOLDER = Path(__file__).parent


def generated():
    rng = np.random.default_rng(0)
    a, b, z, noise, other = rng.normal(size=(5, 64))
    columns = {"a": a + z, "b": b, "z": z, "y": a + z**2 + noise, "w": other, "flat": np.ones(64)}
    columns |= {"site": np.repeat(["north", "south", "tiny"], [31, 31, 2]), "firm": np.arange(64) // 4}
    return columns | {"wave": np.ones(64, int), "gappy": np.where(np.arange(64) == 5, np.nan, b)}


COMMON = {"data": generated(), "rng": 1, "n_jobs": 1}
CALLS = {
    "gcm": lambda: pycit.gcm("y ~ a | z + gappy", **COMMON),
    "gcm_equivalence": lambda: pycit.gcm("y ~ b | z", margin=0.5, cluster="firm", **COMMON),
    "gcm_several_columns": lambda: pycit.gcm(["a", "b"], ["y", "w"], "z", n_resamples=39, **COMMON),
    "gcm_quadratic": lambda: pycit.gcm("y ~ a + b | z", statistic="quadratic", **COMMON),
    "cpt": lambda: pycit.cpt("y ~ a | z", n_resamples=39, n_folds=2, **COMMON),
    "rbpt": lambda: pycit.rbpt("y ~ a | z", **COMMON),
    "compare": lambda: pycit.compare("y ~ a | z", methods=["gcm", "stfr", "crt"], cluster="firm", **COMMON),
    "screen": lambda: pycit.screen(y="y", features=["a", "b", "flat"], given="z", **COMMON),
    "by_group": lambda: pycit.by_group("y ~ gappy | z", by=["site", "wave"], **COMMON),
    "size": lambda: pycit.simulate_size("y ~ a | z", n_sim=12, learner="linear", **COMMON),
    "power": lambda: pycit.simulate_power("y ~ a | z", effects=[0.5, 1], n_sim=6, **COMMON),
}


def fields_of(value):
    """Every field, arrays included, as JSON's types and without the help of the object's own methods."""
    if dataclasses.is_dataclass(value):
        return {field.name: fields_of(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): fields_of(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(fields_of, value)) if isinstance(value, tuple) else value


def frame_of(report):
    return json.loads(report.to_frame().reset_index().to_json(double_precision=15))


if __name__ == "__main__":
    for name, call in CALLS.items():
        report = call()
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(report))
        recorded = {"json": json.loads(report.to_json()), "frame": frame_of(report), "fields": fields_of(report)}
        (FOLDER / f"{name}.json").write_text(json.dumps(recorded) + "\n")
