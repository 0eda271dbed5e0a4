"""Rerun the experiments of Polo, Sun and Banerjee (2023), and draw their Figures 1 to 8.

    python examples/rbpt_paper.py --quick
    python examples/rbpt_paper.py --reference RESULTS_FOLDER --insurance DATA_FOLDER

Repeat a command to resume it, or raise a count to extend it. Delete the output folder to start afresh.
"""

import argparse
from pathlib import Path

from papers import grid, insurance, rbpt_figures, training_bias
from papers.runner import command_line, count, report

# What is counted, in quick mode and in the paper.
COUNTS = {"repetitions": (16, grid.REPETITIONS), "training_sets": (20, 100), "seeds": (2, 48)}


def simulation(args: argparse.Namespace) -> None:
    rates = grid.rejection_rates(args)
    if args.reference:
        rates = grid.beside_published(rates, args.reference)
        report(grid.agreement(rates), "Agreement with the published rates", args.output / "agreement.csv")
    rates.to_csv(args.output / "rejection_rates.csv", index=False)
    rbpt_figures.draw_grid(rates, args.output)


def bias(args: argparse.Namespace) -> None:
    sizes = training_bias.sizes(args)
    table = sizes.groupby(["test", "learner"]).rate.describe()
    report(table, "False-positive rates over training sets", args.output / "training_bias.csv")
    rbpt_figures.draw_training_bias(sizes, args.output)


def premiums(args: argparse.Namespace) -> None:
    if args.insurance is None:
        print("Figure 5 is left out: it needs --insurance.")
        return
    results = insurance.pvalues(args)
    null, layout = results.analysis.str.startswith("null"), ("pvalue", ["analysis", "state"], "test")
    sizes = results[null].pivot_table(*layout, lambda p: (p <= insurance.ALPHA).mean(), sort=False)
    medians = results[~null].pivot_table(*layout, "median", sort=False)
    report(sizes, f"False-positive rates at level {insurance.ALPHA}", args.output / "insurance_sizes.csv")
    report(medians, "Real premiums: median p-value over the splits", args.output / "insurance_pvalues.csv")
    rbpt_figures.draw_insurance(sizes, medians, args.output)


def main() -> None:
    parts = {"grid": simulation, "bias": bias, "insurance": premiums}
    parser = command_line(__doc__, "rbpt")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--reference", type=Path, help="folder with the authors' rejection_rates.csv")
    parser.add_argument("--insurance", type=Path, help="folder with ProPublica's ca-per-zip.csv and the rest")
    parser.add_argument("--tests", nargs="+", choices=grid.TESTS, default=grid.TESTS, help="for the grid")
    parser.add_argument(
        "--h-learner", choices=["authors", "quadratic_ridge"], default="authors", help="RBPT2's, in the grid"
    )
    for name, (quick, full) in COUNTS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=count, help=f"default: {full}; quick: {quick}")
    args = parser.parse_args()
    for name, (quick, full) in COUNTS.items():
        setattr(args, name, getattr(args, name) or (quick if args.quick else full))
    needed = [args.reference / "rejection_rates.csv"] if args.reference else []
    needed += [insurance.path(args.insurance, state) for state in insurance.STATES if args.insurance]
    for path in needed:
        if not path.is_file():
            parser.error(f"{path} is missing")
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
