"""Rerun the simulation of Inacio, Izbicki and Stern: COINP beside CPI and the forms that do not refit.

    python examples/coinp_paper.py --quick
    python examples/coinp_paper.py --refit-n 1000 10000 --permutations 99    # the paper's scale

Repeat a command to resume it, or raise a count to extend it. Delete the output folder to start afresh.
"""

from pathlib import Path

import pandas as pd
from papers import coinp_study
from papers.coinp_study import ALPHA, BETAS, LEARNERS, SETTINGS
from papers.drawing import level_line, new_figure, save
from papers.runner import command_line, count, report

COLOURS = {
    "COINP": "C0",
    "COINP, no refit": "C9",
    "CPI, refit": "C1",
    "CPI, no refit": "C3",
    "CPI, knockoff": "C2",
}
REFITTED_OR_KNOCKOFF = ["COINP", "CPI, refit", "CPI, knockoff"]


def draw(results: pd.DataFrame, folder: Path) -> None:
    rows = results.groupby(["learner", "n"], sort=False)
    null_figure, null_axes = new_figure(len(rows), len(SETTINGS), width=2.4, sharex=True, sharey=True)
    power_figure, power_axes = new_figure(len(rows), len(SETTINGS), width=2.4, sharex=True, sharey=True)
    for row, ((learner, n), runs) in enumerate(rows):
        for (setting, test), own in runs.groupby(["setting", "test"]):
            null, power = null_axes[row, setting - 1], power_axes[row, setting - 1]
            null.ecdf(own.pvalue[own.beta == 0], color=COLOURS[test], label=test)
            if test in REFITTED_OR_KNOCKOFF:
                rates = own.groupby("beta").rejected.mean()
                power.plot(rates.to_numpy(), ".-", color=COLOURS[test], label=test)
        null_axes[row, 0].set(ylabel=f"{learner}, n = {n:,}\nshare of null p-values")
        power_axes[row, 0].set(ylabel=f"{learner}, n = {n:,}\nrejection rate")
    for null, power in zip(null_axes.flat, power_axes.flat, strict=True):
        null.plot([0, 1], [0, 1], "k:", linewidth=1)
        level_line(power, ALPHA)
    for column, setting in enumerate(SETTINGS):
        for axes in (null_axes, power_axes):
            axes[0, column].set(title=f"Setting {setting}: {'independent' if setting < 3 else 'dependent'}")
        null_axes[-1, column].set(xlabel="p-value", ylim=(0, 1.02))
        power_axes[-1, column].set(xlabel=r"$\beta$", xticks=range(len(BETAS)), xticklabels=BETAS)
    save(null_figure, folder / "coinp_null.png", legend=True)
    save(power_figure, folder / "coinp_power.png", legend=True)


def distance_from_uniform(pvalues: pd.Series) -> float:
    """The largest gap from the diagonal at 0.05, 0.1, ...: levels that 19 or 99 permutations attain."""
    return max(abs((pvalues <= step / 20 + 1e-12).mean() - step / 20) for step in range(1, 20))


def main() -> None:
    parser = command_line(__doc__, "coinp")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--runs", type=count, help="data sets a cell for least squares (400; quick: 50)")
    parser.add_argument("--refit-runs", type=count, help="for the forest and the network (200; quick: 5)")
    parser.add_argument("--n", nargs="+", type=count, default=[1000, 10_000], help="rows, for least squares")
    parser.add_argument("--refit-n", nargs="+", type=count, default=[1000], help="rows, for the others")
    parser.add_argument("--permutations", type=count, help="default: 99 for least squares, else 19")
    args = parser.parse_args()
    args.runs = args.runs or (50 if args.quick else 400)
    args.refit_runs = args.refit_runs or (5 if args.quick else 200)

    results = coinp_study.pvalues(args).assign(rejected=lambda frame: frame.pvalue <= ALPHA)
    results.to_csv(args.output / "pvalues.csv", index=False)
    cell = ["learner", "n", "setting"]
    rates = results.pivot_table("rejected", ["beta", *cell], "test")
    report(rates, f"Rejection rates at level {ALPHA}", args.output / "rejection_rates.csv")
    distances = results[results.beta == 0].pivot_table("pvalue", cell, "test", distance_from_uniform)
    report(distances, "Null p-values: distance from uniform", args.output / "uniformity.csv")
    draw(results, args.output)


if __name__ == "__main__":
    main()
