"""Time and memory of ``pycit test`` on a large CSV, beside pandas' ``read_csv`` on the same columns plus the test.

    python benchmarks/large_csv.py [--megabytes 1000] [--columns 60]

Each figure is the least of several processes. Times are CPU seconds; those of a whole run include the imports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

QUESTIONS = {"numbers": ["y", "x", "z"], "with text": ["y", "x", "region"]}
BLOCK_ROWS = 20_000
READERS = {
    "pycit": "read_table(file, ReadOptions(Selection(formula)))",
    "pandas": "pandas.read_csv(file, usecols=columns)",
}
# Reads a small file first, which loads the compiled code. Prints the time of the reading and the memory that it adds.
READING = """
import resource, sys, pandas
from pycit.cli.files import ReadOptions, read_table
from pycit.cli.selection import Selection
small, large, formula, *columns = sys.argv[1:]
for file in (small, large):
    before = resource.getrusage(resource.RUSAGE_SELF)
    table = {reader}
    after = resource.getrusage(resource.RUSAGE_SELF)
print(sum(after[:2]) - sum(before[:2]), after.ru_maxrss - before.ru_maxrss)
"""
PANDAS_AND_TEST = """
import sys, pandas, pycit
table = pandas.read_csv(sys.argv[1], usecols=sys.argv[3:])
print(pycit.gcm(sys.argv[2], data=table, learner="linear", rng=0).to_json())
"""
PER_MB = 1e6 if sys.platform == "darwin" else 1e3  # the unit of ru_maxrss


def write_table(path: Path, megabytes: int, n_columns: int) -> None:
    """The columns in use are new in every row. The others repeat from block to block, which is quicker to write."""
    rng = np.random.default_rng(0)
    others = pd.DataFrame(rng.normal(size=(BLOCK_ROWS, n_columns - 4)).round(5)).add_prefix("v")
    header, *rest = others.to_csv(index=False).splitlines()
    with path.open("w") as file:
        file.write(f"y,x,z,region,{header}\n")
        while file.tell() < megabytes * 10**6:
            numbers = rng.normal(size=(3, BLOCK_ROWS)).round(5).tolist()
            regions = rng.choice(["north", "south", "east", "west"], BLOCK_ROWS).tolist()
            file.writelines(map("{},{},{},{},{}\n".format, *numbers, regions, rest))


def run(*arguments: object) -> tuple[bytes, float, float]:
    """Return what a Python process prints, its CPU seconds and its peak memory."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def print_row(name: str, ours: list, theirs: list) -> None:
    (seconds, memory), (their_seconds, their_memory) = (np.array(runs, float).min(axis=0) for runs in (ours, theirs))
    print(
        f"| {name} | {seconds:.2f} | {their_seconds:.2f} | {seconds / their_seconds:.2f} "
        f"| {memory / PER_MB:.0f} | {their_memory / PER_MB:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=60)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    repeats = range(arguments.repeats)
    print("| | pycit, s | pandas, s | ratio | pycit, MB | pandas, MB |\n| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        write_table(large, arguments.megabytes, arguments.columns)
        write_table(small, 1, arguments.columns)
        for name, columns in QUESTIONS.items():
            formula = "{} ~ {} | {}".format(*columns)
            readings = [
                [run("-c", READING.format(reader=reader), small, large, formula, *columns)[0].split() for _ in repeats]
                for reader in READERS.values()
            ]
            print_row(f"{name}: reading", *readings)
            flags = ["--learner", "linear", "--seed", "0", "--format", "json"]
            ours = [run("-m", "pycit", "test", large, formula, *flags) for _ in repeats]
            theirs = [run("-c", PANDAS_AND_TEST, large, formula, *columns) for _ in repeats]
            assert np.isclose(*(json.loads(runs[0][0])["pvalue"] for runs in (ours, theirs))), "the p-values differ"
            print_row(f"{name}: whole run", *([found[1:] for found in runs] for runs in (ours, theirs)))


if __name__ == "__main__":
    main()
