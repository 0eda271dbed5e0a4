"""What pycit 0.1.0 pickled opens whole, and what it wrote as JSON keeps its keys."""

import dataclasses
import json
import pickle

import numpy as np
import pytest

from pycit import Analysis, Result
from tests.results.data.format_1.record import CALLS, FOLDER, fields_of, frame_of

pytestmark = pytest.mark.parametrize("name", CALLS)


def load(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def recorded(name, part):
    return json.loads((FOLDER / f"{name}.json").read_text())[part]


def assert_holds(new, old, path=""):
    """`new` has all that `old` has, and may have more keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), path
        for key in old:
            assert_holds(new[key], old[key], f"{path}/{key}")
    elif isinstance(old, list):
        for place, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{path}/{place}")
    else:
        assert new == (pytest.approx(old, rel=1e-9, nan_ok=True) if isinstance(old, float) else old), path


def keys_of(value, path=""):
    """The path of each key, but for those that vary with the models chosen."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    if not isinstance(value, dict) or path.endswith(("settings", "diagnostics")):
        return {path}
    return {path}.union(*(keys_of(item, f"{path}/{key}") for key, item in value.items()))


def test_every_field_loads_and_stays_read_only(name):
    report = load(name)
    assert_holds(fields_of(report), recorded(name, "fields"))
    assert_holds(fields_of(pickle.loads(pickle.dumps(report))), recorded(name, "fields"))
    assert not any(value.flags.writeable for value in vars(report).values() if isinstance(value, np.ndarray))
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.seed = 0


def test_json_and_frame_are_as_recorded(name):
    report = load(name)
    assert_holds(report.to_dict(), recorded(name, "json"))
    assert json.loads(report.to_json()) == report.to_dict()
    assert_holds(frame_of(report), recorded(name, "frame"))


def test_the_summary_gives_the_hypothesis_and_each_refusal(name):
    summary, fields = load(name).summary(), recorded(name, "fields")
    text = " ".join(summary.as_text().split())
    for words in (recorded(name, "json")["null_hypothesis"], *fields.get("refusals", {}).values(), *fields["notes"]):
        assert words in text
    assert all("Seed" in form for form in (summary.as_html(), summary.as_latex(), summary.as_csv()))


def test_every_plot_draws(name):
    figures = pytest.importorskip("matplotlib.figure")
    report, kinds = load(name), [()]
    if isinstance(report, Analysis):
        kinds += [("effects",), ("pvalues",)] + [("standardized",)] * (name != "compare")  # stfr has no slope
    elif isinstance(report, Result) and name.startswith("gcm"):
        kinds += [("residuals",)]
    for kind in kinds:
        assert report.plot(*kind, ax=figures.Figure().subplots()).has_data()


@pytest.mark.filterwarnings("ignore::pycit.PycitWarning")
def test_the_same_call_today_writes_every_key(name):
    assert keys_of(recorded(name, "json")) <= keys_of(CALLS[name]().to_dict())
