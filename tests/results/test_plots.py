import io
import math
import sys

import numpy as np
import pytest
from scipy import stats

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


def test_a_plot_that_cannot_be_drawn_says_why(monkeypatch):
    with pytest.raises(ValueError, match="no residuals"):
        make_result().plot("residuals")
    with pytest.raises(ValueError, match="kind must be"):
        make_result().plot("qq")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        make_result().plot()
