"""Long runs: on all cores, with progress, resuming where they stopped."""

import argparse
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from joblib import Memory, Parallel, delayed
from tqdm import tqdm

Job = Callable[..., pd.DataFrame]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def command_line(description: str | None, output: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="few repetitions: a few minutes in all")
    parser.add_argument("--output", type=Path, default=Path("output", output), help="default: %(default)s")
    parser.add_argument("--n-jobs", type=int, default=-1, help="processes (default: one a core)")
    return parser


def run(job: Job, tasks: Iterable[tuple], args: argparse.Namespace, label: str) -> pd.DataFrame:
    """Stack the frames `job(*task)`. Each is saved as it finishes, and is never computed again.

    The column `cpu_seconds` spreads each task's processor time over its rows.
    """
    tasks = list(tasks)
    saved = Memory(args.output / "finished", verbose=0).cache(_timed)
    frames = Parallel(args.n_jobs, return_as="generator")(delayed(saved)(job, task) for task in tasks)
    results = pd.concat(tqdm(frames, label, len(tasks), smoothing=0.02), ignore_index=True)
    print(f"{label}: {results.cpu_seconds.sum() / 60:.1f} CPU-minutes")
    return results


def report(table: pd.DataFrame, title: str, path: Path) -> None:
    table.to_csv(path)
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}\n")


def _timed(job: Job, task: tuple) -> pd.DataFrame:
    start = time.process_time()
    frame = job(*task)
    return frame.assign(cpu_seconds=(time.process_time() - start) / len(frame))
