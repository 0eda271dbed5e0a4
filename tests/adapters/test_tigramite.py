import copy

import numpy as np
import pytest

import pycit
from pycit._designs.series import TOO_PERSISTENT, Serial
from pycit.adapters import tigramite

DataFrame = pytest.importorskip("tigramite.data_processing").DataFrame
PCMCI = pytest.importorskip("tigramite.pcmci").PCMCI

N = 400
SERIES = np.random.default_rng(0).normal(size=(N, 3))
for t in range(1, N):
    a, b, _ = SERIES[t - 1]
    SERIES[t] += 0.7 * a, 0.5 * b - np.tanh(2 * a), 0
    SERIES[t, 2] += 0.8 * SERIES[t, 1]


def links(found):
    return {(*map(int, place),) for place in np.argwhere(found["graph"] == "-->")}


def attached(series=SERIES, method="gcm", frame=None, **options):
    test = tigramite(method, rng=0, **options)
    test.set_dataframe(DataFrame(series, **frame or {}))
    return test


def test_pcmci_plus_finds_lagged_and_contemporaneous_links_with_their_signs():
    found = PCMCI(DataFrame(SERIES), tigramite(rng=0)).run_pcmciplus(tau_max=1, pc_alpha=0.005)
    assert links(found) == {(0, 0, 1), (0, 1, 1), (1, 1, 1), (1, 2, 0)}
    assert found["val_matrix"][0, 1, 1] < -0.2 and found["val_matrix"][0, 0, 1] > 0.2


def test_pcmci_chooses_its_own_level():
    found = PCMCI(DataFrame(SERIES[:, :2]), tigramite("gcm")).run_pcmci(tau_min=1, pc_alpha=None, alpha_level=0.005)
    assert links(found) == {(0, 0, 1), (0, 1, 1), (1, 1, 1)}


@pytest.mark.parametrize("weights", [None, 1 + np.arange(N) % 4])
def test_an_answer_is_the_test_on_lagged_columns_in_time(weights):
    now, before = SERIES[2:], SERIES[1:-1]
    design = {"time": np.arange(N - 2), "weights": None if weights is None else weights[2:]}
    expected = pycit.gcm(before[:, 0], now[:, 2], before[:, 1], **design)
    test = copy.deepcopy(attached(weights=weights))
    assert test.run_test([(0, -1)], [(2, 0)], [(1, -1)], tau_max=1)[1] == pytest.approx(expected.pvalue, rel=1e-6)
    if weights is None:
        assert test.run_test_raw(before[:, [0]], now[:, [2]], before[:, [1]])[1] == pytest.approx(
            expected.pvalue, rel=1e-6
        )


def test_masks_and_categories_are_honoured():
    series, types = SERIES.copy(), np.zeros((N, 3), int)
    series[:, 1], types[:, 1] = np.digitize(series[:, 1], [-1, 0, 1]), 1
    mask = np.broadcast_to(np.arange(N)[:, None] >= 300, (N, 3))
    test = attached(series, frame={"mask": mask, "data_type": types}, mask_type="y", time=False, learner="linear")
    a, b, c = series[:300].T
    expected = pycit.gcm(a, c, b.astype(int).astype(str).astype(object) + "!", time=False, learner="linear")
    assert test.run_test([(0, 0)], [(2, 0)], [(1, 0)])[1] == pytest.approx(expected.pvalue, rel=1e-6)


@pytest.mark.parametrize(
    ("third", "warning", "linked"),
    [
        (np.ones(N), "constant", False),
        (2 * SERIES[:, 0], "same column", True),
        (np.where(np.arange(N) < N // 2, SERIES[:, 2], 999.0), "no complete rows", False),
    ],
    ids=["constant", "copy", "never together"],
)
def test_a_search_survives_series_that_no_test_takes(third, warning, linked):
    series = np.column_stack([SERIES[:, :2], third])
    if warning == "no complete rows":
        series[: N // 2 + 5, 0] = 999.0
    with pytest.warns(pycit.PycitWarning) as caught:
        found = PCMCI(DataFrame(series, missing_flag=999.0), tigramite("gcm")).run_pcmci(tau_max=1, pc_alpha=0.05)
    assert any(warning in str(message.message) for message in caught)
    assert (found["p_matrix"][0, 2, 0] < 0.01) == linked and found["p_matrix"][1, 1, 1] < 0.01


def test_series_that_are_too_persistent_to_test_keep_their_link(monkeypatch):
    def refuse(*_):
        raise ValueError(TOO_PERSISTENT)

    question = {"X": [(2, -1)], "Y": [(0, 0)], "Z": [(0, -1)], "tau_max": 1, "alpha_or_thres": 0.01}
    assert not attached().run_test(**question)[2]
    monkeypatch.setattr(Serial, "check_persistence", refuse)
    with pytest.warns(pycit.PycitWarning, match="too persistent"):
        assert attached().run_test(**question)[2]


def test_bad_options_are_refused():
    with pytest.raises(TypeError, match="lerner"):
        tigramite(lerner="linear")
    with pytest.raises(ValueError, match="each of 400 time steps"):
        attached(weights=np.ones(10)).run_test([(0, -1)], [(1, 0)], tau_max=1)
