import io
import math
import sys
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import pycit
from pycit.results import Effect
from tests.results.test_results import make_result

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture
def ax():
    yield pyplot.subplots()[1]
    pyplot.close("all")


@pytest.mark.parametrize("draws", [np.linspace(-1, 3, 999), np.full(99, 2.5), 1e9 + np.arange(3) * 1e-7])
def test_the_histogram_holds_every_draw_and_the_line_is_the_statistic(ax, draws):
    assert make_result(null_distribution=draws).plot(ax=ax) is ax
    assert sum(bar.get_width() * bar.get_height() for bar in ax.patches) == pytest.approx(1)
    assert list(ax.lines[0].get_xdata()) == [2.5, 2.5]


@pytest.mark.parametrize(
    ("reference", "law"),
    [(("t", math.inf), stats.norm()), (("t", 3), stats.t(3)), (("chi2", 1), stats.chi2(1))],
)
def test_a_closed_form_reference_is_drawn_as_its_density(ax, reference, law):
    make_result(reference_law=reference, statistic=40).plot(ax=ax)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert y[y > 0] == pytest.approx(law.pdf(x[y > 0]))
    assert ax.get_xlim()[1] > 40


def test_the_residual_plot_shows_the_most_correlated_pair(ax):
    rx = np.random.default_rng(0).normal(size=(100, 3)) * [100, 1, 0]
    ry = 2 * rx[:, 1:2]
    make_result(residuals=(rx, ry), x_names=("a", r"$\b$", "c")).plot("residuals", ax=ax)
    assert np.array_equal(ax.collections[0].get_offsets(), np.c_[rx[:, 1], ry])
    assert ax.get_xlabel() == r"Residual of $\b$"
    x, y = ax.lines[-1].get_data()
    assert y == pytest.approx(2 * x)
    ax.figure.savefig(io.BytesIO())  # fails if the name is read as mathematics


@pytest.mark.parametrize(("moments", "ends"), [((0.25, 0, 0), (1.02, 2.98)), ((0.25, 0, 1), None)])
def test_an_interval_runs_to_the_edges_only_if_it_is_unbounded(ax, moments, ends):
    make_result(effect=Effect("slope", 2.0, 0.5, ratio_moments=moments)).plot("effects", ax=ax)
    low, high = ax.collections[0].get_segments()[0][:, 0]
    assert (low, high) == pytest.approx(ends or ax.get_xlim(), abs=1e-3)
    assert (ax.get_xlim()[0] < low and high < ax.get_xlim()[1]) == bool(ends)


X, Y, Z, GROUP = (f"What the respondent said, at the last interview, about item {k} of the form" for k in "ABCD")


@pytest.fixture(scope="module")
def table():
    x, z, group, noise = np.random.default_rng(0).normal(size=(4, 200))
    return {X: x, Z: z, GROUP: np.where(group > 0, "yes", "no"), Y: np.sign(group) * x + x + z + noise}


@pytest.mark.parametrize(
    "draw",
    [
        lambda table: pycit.gcm(X, Y, [Z, GROUP], data=table).plot(),
        lambda table: pycit.gcm(X, Y, [Z, GROUP], data=table).plot("residuals"),
        lambda table: pycit.gcm([X, GROUP], Y, Z, data=table).plot(),
        lambda table: pycit.omnibus(GROUP, Y, [Z, X], data=table).plot(),
        lambda table: pycit.screen(table, Y).plot("standardized"),
        lambda table: pycit.sensitivity(X, Y, [Z, GROUP], data=table, benchmark=[Z, GROUP]).plot(),
        lambda table: pycit.simulate_power(X, Y, Z, data=table, effects=[1], n_sim=2, rng=0).plot(),
    ],
    ids=["null", "residuals", "effects", "omnibus", "screen", "sensitivity", "power"],
)
def test_with_long_names_nothing_is_hidden_or_cut_off(table, draw):
    ax = draw(table)
    figure, legend = ax.figure, ax.get_legend()
    figure.draw_without_rendering()
    pyplot.close(figure)
    texts = [text for text in (ax.title, ax.xaxis.label, ax.yaxis.label) if text.get_text()]
    boxes = [each.get_window_extent().padded(-1) for each in (ax, legend, *texts) if each]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_screen_names_the_levels_that_an_estimate_compares(ax, table):
    found = pycit.screen({"smokes": table[GROUP], "z": table[Z], "y": table[Y] > 0}, "y", scale="odds_ratio")
    numbers = found.summary().tables[1]
    labels = [label.get_text() for label in found.plot(ax=ax).get_yticklabels()]
    assert [row[0] for row in numbers.body] == labels == ["smokes: yes vs no", "z"]
    assert "Odds ratio" in numbers.headings


def test_a_plot_that_cannot_be_drawn_says_why(monkeypatch):
    with pytest.raises(ValueError, match="no residuals"):
        make_result().plot("residuals")
    with pytest.raises(ValueError, match="kind must be"):
        make_result().plot("qq")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        make_result().plot()
