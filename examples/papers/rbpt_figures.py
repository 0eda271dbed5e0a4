"""The RBPT paper's eight figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from papers import grid, insurance, training_bias
from papers.drawing import level_line, new_figure, save

COLOURS = {"rbpt": "C0", "rbpt2": "C1", "stfr": "C2", "resit": "C3", "gcm": "C4", "crt": "C5", "cpt": "C6"}
LABELS = {"gamma": r"$\gamma$", "theta": r"$\theta$", "c": "$c$"}


def draw_training_bias(sizes: pd.DataFrame, folder: Path) -> None:
    figure, axes = new_figure(1, 2, width=4.4)
    for ax, (test, alpha), number in zip(axes.flat, training_bias.ALPHA.items(), [1, 6], strict=True):
        for learner, fits in sizes[sizes.test == test].groupby("learner", sort=False):
            ax.hist(fits.rate, np.linspace(0, 1, 51), alpha=0.7, label=learner)
        ax.axvline(alpha, color="black", linestyle=":", linewidth=1)
        ax.set(title=f"Figure {number}: {test.upper()} at level {alpha}", xlabel="false-positive rate")
        ax.set(ylabel="training sets", xlim=(-0.02, 1))
        ax.legend()
    save(figure, folder / "rbpt_figures_1_6.png")


def draw_grid(rates: pd.DataFrame, folder: Path) -> None:
    for skew, sizes_name, power_name in [(0, "figure_2", "figures_3_4"), (3, "figure_7", "figure_8")]:
        sets = {name: rates[(rates["skew"] == skew) & (rates.set == name)] for name in grid.SETS}
        figure, axes = new_figure(1, 4, width=2.6, sharey=True)
        for ax, dz in zip(axes.flat[:2], [30, 40], strict=True):
            _by_test(ax, sets["type1_reg"].query("dz == @dz"), "gamma", f"$d_Z$ = {dz}")
        for ax, gamma in zip(axes.flat[2:], [0, 0.02], strict=True):
            cells = sets["type1_sim"].query("dz == 30 and gamma == @gamma")
            _by_test(ax, cells, "theta", rf"$d_Z$ = 30, $\gamma$ = {gamma}")
        axes.flat[0].set(ylabel="false-positive rate")
        save(figure, folder / f"rbpt_{sizes_name}.png", legend=True)

        figure, ((left, right),) = new_figure(1, 2, width=5.2)
        for index, (count, cells) in enumerate(sets["type1_semisup"].groupby("unlabeled")):
            _curve(left, cells, "gamma", f"u = {count}", str(0.7 - 0.175 * index))
        left.set(title="RBPT2 with u unlabeled rows, $d_Z$ = 40", ylabel="false-positive rate")
        _by_test(right, sets["power"].query("test in ['rbpt', 'rbpt2', 'cpt']"), "c", "$d_Z$ = 30")
        right.set(ylabel="power")
        save(figure, folder / f"rbpt_{power_name}.png", legend=True)


def draw_insurance(sizes: pd.DataFrame, medians: pd.DataFrame, folder: Path) -> None:
    figure, axes = new_figure(2, 3, width=3.5, sharey="row")
    titles = {
        "null": "Each insurer, premiums shuffled",
        "null, rows": "Pooled rows, labels shuffled",
        "null, clustered": "The same, clustered by ZIP code",
    }
    for ax, (analysis, title) in zip(axes[0], titles.items(), strict=True):
        _bars(ax, sizes.loc[analysis], title, insurance.ALPHA)
    axes[0, 0].set(ylabel="false-positive rate")
    evidence = -np.log10(medians.clip(lower=1e-12))
    titles = {"rows": "Pooled rows, real premiums", "clustered": "The same, clustered by ZIP code"}
    for ax, (analysis, title) in zip(axes[1, 1:], titles.items(), strict=True):
        _bars(ax, evidence.loc[analysis], title, -np.log10(insurance.ALPHA))
    axes[1, 1].set(ylabel=r"$-\log_{10}$ median p, cut at 12")
    axes[1, 1].tick_params(labelleft=True)
    axes[1, 0].axis("off")
    axes[1, 0].legend(*axes[0, 0].get_legend_handles_labels(), loc="center", frameon=False)
    save(figure, folder / "rbpt_figure_5.png")


def _by_test(ax: Axes, cells: pd.DataFrame, along: str, title: str) -> None:
    for test, own in cells.groupby("test"):
        _curve(ax, own, along, test.upper(), COLOURS[test])
    ax.set(title=title)


def _curve(ax: Axes, cells: pd.DataFrame, along: str, label: str, colour: str) -> None:
    """The mean over the draws of (a, b), with one standard deviation around it."""
    groups = cells.groupby(along)
    mean, sd = groups.rate.mean(), groups.rate.std()
    ax.plot(mean, color=colour, label=label)
    ax.fill_between(mean.index, mean - sd, mean + sd, color=colour, alpha=0.15, linewidth=0)
    if "published" in cells:
        ax.plot(groups.published.mean(), "o", color=colour, markerfacecolor="none", markersize=5)
        ax.plot([], "ko", markerfacecolor="none", markersize=5, label="the paper")
    level_line(ax, grid.ALPHA)
    ax.set(xlabel=LABELS[along], ylim=(0, 1.03), xticks=mean.index[::2])


def _bars(ax: Axes, table: pd.DataFrame, title: str, level: float) -> None:
    positions = np.arange(len(table))
    for index, test in enumerate(table):
        ax.bar(positions + 0.14 * (index - 2.5), table[test], 0.14, color=COLOURS[test], label=test.upper())
    level_line(ax, level)
    ax.set(title=title, xticks=positions, xticklabels=table.index, xlim=(-0.5, len(table) - 0.5))
