"""The checked input of one test."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pycit._base import Array
from pycit._data.columns import Columns
from pycit._designs import Design


@dataclass(frozen=True)
class Sample:
    """The complete rows of x, y and z, with how they were sampled, and any rows that lack y."""

    x: Columns
    y: Columns
    z: Columns
    design: Design
    kept: Array  # over the caller's rows: False where a row was dropped
    unlabeled_x: Columns | None = None
    unlabeled_z: Columns | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def n_dropped(self) -> int:
        """The number of the caller's rows that were not used: incomplete, without a lag, or of weight zero."""
        return len(self.kept) - int(np.count_nonzero(self.kept))

    def in_own_order(self, x: bool = True, y: bool = True) -> Sample:
        """Return x, y or both as `Columns.in_own_order` does, which gives an effect its reference or direction."""
        sample = replace(self, y=self.y.in_own_order()) if y and self.y.categories else self
        if not (x and self.x.categories):
            return sample
        unlabeled = None if self.unlabeled_x is None else self.unlabeled_x.in_own_order()
        return replace(sample, x=self.x.in_own_order(), unlabeled_x=unlabeled)

    def refuse_censored(self, method: str) -> None:
        """For a test that would take censored times for numbers."""
        if self.y.censored:
            raise ValueError(
                f"{self.y.names[0]!r} holds censored times, which {method} cannot test. Use gcm or omnibus."
            )

    def take(self, rows: Array | slice) -> Sample:
        """Return some rows. `kept` and the unlabeled rows stay whole."""
        return Sample(
            self.x.take(rows),
            self.y.take(rows),
            self.z.take(rows),
            self.design.take(rows),
            self.kept,
            self.unlabeled_x,
            self.unlabeled_z,
        )
