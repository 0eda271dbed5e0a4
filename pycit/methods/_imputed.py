"""Running something on each of several imputations."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from pycit._base import Data, Rng, T, collected_warnings, warn
from pycit._nuisance import as_seed


def on_each(run: Callable[[Data, int], T], frames: Sequence[Data], rng: Rng) -> list[T]:
    """One seed serves all, so that only the imputed values differ between them. Each warning is given once."""
    seed = as_seed(rng)
    with collected_warnings() as messages:
        results = [run(frame, seed) for frame in frames]
    for message in dict.fromkeys(messages):
        warn(message)
    return results


def refuse_imputations(method: str) -> NoReturn:
    raise ValueError(f"data is a list of imputations, which {method} cannot pool. Use gcm or omnibus.")
