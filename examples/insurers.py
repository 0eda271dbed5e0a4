"""Does each Illinois insurer charge minority ZIP codes more than others of the same risk?

The data are ProPublica's (Angwin, Larson, Kirchner and Mattu, 2017): one premium for each ZIP code
and insurer, with the state's average loss in that ZIP code as the measure of risk.

    python examples/insurers.py FOLDER [--plot insurers.png]
"""

import argparse
from pathlib import Path

import pandas as pd

import pycit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder that holds il-per-zip.csv")
    parser.add_argument("--plot", type=Path, help="save the effects and their intervals to this file")
    arguments = parser.parse_args()
    file = arguments.folder / "il-per-zip.csv"
    if not file.is_file():
        parser.error(f"there is no {file}")

    insurers = pycit.by_group(
        "combined_premium ~ minority | state_risk",
        data=pd.read_csv(file),
        by="companies_name",
        adjust="holm",
        rng=0,
    )
    print(insurers.summary())
    if arguments.plot:
        insurers.plot().figure.savefig(arguments.plot)


if __name__ == "__main__":
    main()
