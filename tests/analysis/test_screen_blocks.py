"""`screen(others=False)`: each feature given the covariates alone."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse, stats

import pycit

N, WIDTH = 400, 60
RNG = np.random.default_rng(0)
AGE, SEX = RNG.normal(size=N), RNG.integers(2, size=N)
GENOTYPES = RNG.binomial(2, 0.3, size=(N, WIDTH)).astype(np.int8)
Y = AGE**2 + SEX + 0.8 * GENOTYPES[:, 0] + RNG.normal(size=N)
COVARIATES = pd.DataFrame({"age": AGE, "sex": SEX})
FRAME = pd.DataFrame(GENOTYPES, columns=[f"x{j + 1}" for j in range(WIDTH)]).assign(age=AGE, sex=SEX, y=Y)


def screen(data=FRAME, y="y", **options):
    return pycit.screen(data, y, others=False, rng=0, **{"given": ["age", "sex"], **options})


def test_rows_are_near_the_single_tests():
    data = FRAME.assign(bent=AGE**2 + RNG.normal(size=N), x3=FRAME.x3.mask((Y > 2) & (FRAME.x4 > 0)))
    with pytest.warns(pycit.PycitWarning, match="missing values in 'x3'. Each feature"):
        found = screen(data)
    assert found.rejected == ("x1",) and found["x3"].nobs == data.x3.count() < found["x2"].nobs == N
    for name in ("x1", "x2", "x3", "bent"):
        row, alone = found[name], pycit.gcm(name, "y", ["age", "sex"], data=data.dropna(subset=name))
        assert row.z_names == alone.z_names and row.x_names == (name,)
        assert row.estimate == pytest.approx(alone.estimate, abs=0.5 * alone.std_error)
        assert row.conf_int() == pytest.approx(alone.conf_int(), abs=0.7 * alone.std_error)
        assert row.diagnostics["r2_x"] == pytest.approx(alone.diagnostics["r2_x"], abs=0.05)


def test_every_container_gives_the_same_rows():
    expected = screen().to_frame()
    matrices = [GENOTYPES, np.asfortranarray(GENOTYPES, np.float32)]
    matrices += [kind(GENOTYPES) for kind in (sparse.csr_matrix, sparse.csc_array, sparse.coo_array)]
    shuffled = COVARIATES.set_axis(np.arange(N)[::-1])
    pd.testing.assert_frame_equal(screen(GENOTYPES, Y.tolist(), given=COVARIATES).to_frame(), expected)
    assert screen(GENOTYPES, np.where(Y > 2, "high", "low"), given=None).rejected == ("x1",)
    for matrix in matrices:
        pd.testing.assert_frame_equal(screen(matrix, Y, given=shuffled).to_frame(), expected)
    for frame in (FRAME.to_dict("list"), FRAME.astype({"x2": "Int8", "x3": float, "x4": pd.SparseDtype(int, 0)})):
        pd.testing.assert_frame_equal(screen(frame).to_frame(), expected)
    pd.testing.assert_frame_equal(screen(n_jobs=2).to_frame(), expected, check_exact=True)
    assert screen(sparse.csr_array(FRAME.to_numpy()), "x63", given=["x61", "x62"]).rejected == ("x1",)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_a_matrix_is_not_copied_whole(kind):
    matrix = kind(RNG.binomial(1, 0.4, size=(1000, 6000)).astype(float))
    size, y = matrix.nbytes if kind is np.asarray else matrix.data.nbytes + matrix.indices.nbytes, RNG.normal(size=1000)
    screen(matrix[:, :30], y, given=None)
    tracemalloc.start()
    screen(matrix, y, given=None, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * size


def test_a_rare_variants_pvalue_is_the_exact_mid_pvalue():
    y, overlaps = np.arange(2000) < 100, [2, 3, 4, 6]
    features = RNG.binomial(1, 0.3, size=(2000, 30))
    for j, overlap in enumerate(overlaps):
        features[:, j] = np.isin(np.arange(2000), 100 - overlap + np.arange(12))
    found = screen(features, y, given=None, alternative="greater", time=False)
    exact = [stats.hypergeom(2000, 100, 12).sf([overlap - 1, overlap]).mean() for overlap in overlaps]
    assert exact[-1] < 1e-5 and list(found.to_frame().pvalue[:4]) == pytest.approx(exact, rel=0.3)
    assert "saddlepoint" in found["x1"].reference


@pytest.mark.parametrize("noise", ["normal", "lognormal"])
def test_null_pvalues_are_uniform_among_rare_and_confounded_features(noise):
    rng = np.random.default_rng(1)
    z = rng.normal(size=(600, 2))
    frequency = np.geomspace(0.01, 0.3, 4000) * (1 + np.cos(2 * z[:, np.arange(4000) % 2]))
    y = np.cos(2 * z).sum(axis=1) + getattr(rng, noise)(size=600)
    rows = screen(rng.random(frequency.shape) < frequency, y, given=z).to_frame().dropna()
    for level in (0.2, 0.05, 0.005):
        expected, least = level * len(rows), 1 if noise == "normal" else 0.65  # long tails make it conservative
        assert least * expected - 3 * expected**0.5 < (rows.pvalue < level).sum() < expected + 3 * expected**0.5
    assert ((rows.pvalue < 0.05) == (rows.ci_low * rows.ci_high > 0)).all()


def test_two_classes_on_few_rows_hold_the_far_tail():
    rng = np.random.default_rng(2)
    pvalues = screen(rng.normal(size=(20, 100_000)), rng.permutation(20) % 2, given=None).to_frame().pvalue
    assert (pvalues < 1e-4).sum() < 20 and (pvalues < 0.05).mean() == pytest.approx(0.05, abs=0.015)


def test_awkward_features_are_noted_or_tested_alone():
    extra = {"flat": 0, "lone": 1 * (FRAME.index < 3), "copy": -Y, "years": 2 * AGE, "wild": np.where(SEX, np.inf, 1)}
    extra |= {"half": FRAME.x1.where(FRAME.index % 2 == 0), "kind": np.array(list("abc"))[GENOTYPES[:, 0]]}
    with pytest.warns(pycit.PycitWarning, match="'square' is an exact function|missing values in 'half'"):
        rows = screen(FRAME.assign(**extra, square=AGE**2)).to_frame()
    notes = {"flat": "constant", "lone": "too few", "copy": "same column", "years": "same column", "wild": "infinite"}
    assert all(words in rows.note[name] and np.isnan(rows.pvalue[name]) for name, words in notes.items())
    assert list(rows.index[rows.rejected]) == ["x1", "half", "kind"] and rows.nobs["half"] == N / 2
    assert rows.pvalue["square"] == 1


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_a_features_gap_can_be_refused(kind):
    matrix = GENOTYPES.astype(float)
    matrix[0, 7] = matrix[-1, 40] = np.nan
    with pytest.raises(ValueError, match=r"missing values in 'x8', 'x41'\. Fill"):
        screen(kind(matrix), Y, given=None, missing="raise")


def test_rows_that_lack_y_or_a_covariate_leave_every_test():
    data = FRAME.assign(age=FRAME.age.mask(FRAME.index < 7))
    with pytest.warns(pycit.PycitWarning, match="7 of 400 rows") as caught:
        found = screen(data)
    assert len(caught) == 1 and found["x2"].n_dropped == 7
    pd.testing.assert_frame_equal(found.to_frame(), screen(data.dropna()).to_frame())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.ones(N)}, "constant"),
        ({"y": Y[1:]}, "399"),
        ({"y": np.arange(N) < 2}, "too few"),
        ({"given": AGE[1:]}, "399"),
        ({"given": COVARIATES}, "so does data"),
        ({"given": "aeg"}, "given: there is no column 'aeg'"),
    ],
)
def test_a_fault_in_y_or_the_covariates_is_an_error(options, message):
    with pytest.raises(ValueError, match=message):
        screen(**options)


def test_a_large_analysis_shows_its_strongest_rows_and_keeps_all():
    matrix = np.hstack([RNG.normal(size=(N, 600)), GENOTYPES])
    found = pickle.loads(pickle.dumps(screen(matrix, Y, given=COVARIATES)))
    frame, rows = found.to_frame(), found.to_dict()["rows"]
    assert [row["result"]["conf_int"] for row in rows] == pytest.approx(frame[["ci_low", "ci_high"]].to_numpy())
    table = found.summary().tables[1].body
    assert [row[0] for row in table] == list(frame.pvalue.nsmallest(40).index) and "660 of 660" in str(found.summary())
    figure = pytest.importorskip("matplotlib.figure").Figure()
    forest, quantiles = figure.subplots(2)
    assert found.plot("standardized", ax=forest).get_yticklabels()[0].get_text() == "x601"
    assert list(found.plot("qq", ax=quantiles).lines[-1].get_ydata()) == list(-np.log10(frame.pvalue.sort_values()))
    figure.savefig(io.BytesIO())
    assert not forest.get_legend().get_window_extent().padded(-1).overlaps(forest.get_window_extent())


def test_a_shortened_summary_counts_the_notes_of_the_rows_that_it_leaves_out():
    rng = np.random.default_rng(0)
    y, *series = signal.lfilter([1], [1, -0.6], rng.normal(size=(4, N)))
    features = np.column_stack([*series, y[:, None] + 5 * rng.normal(size=(N, 300))])
    found = pycit.screen(features, y, others=False, rng=0)
    shown = set(found.to_frame().nsmallest(40, "pvalue").index)
    in_time = [name for name, result in found.results.items() if "times" in result.settings and name not in shown]
    assert {"x1", "x2", "x3"} <= set(in_time)
    assert f"In {len(in_time)} of the other rows: The residuals of x and y" in str(found.summary())


def test_a_feature_of_a_shuffled_panel_is_clustered_as_its_single_test_is():
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(360), 6)
    walks = rng.normal(size=(60, 6, 31)).cumsum(axis=1).reshape(360, 31)
    table = pd.DataFrame(walks).add_prefix("g").assign(unit=pd.Categorical(unit), year=pd.Categorical(year))
    found = pycit.screen(table.sample(frac=1, random_state=0), "g0", given=["unit", "year"], others=False, rng=0)
    assert np.mean([found[name].settings.get("clusters") == "60" for name in found.names]) > 0.8
