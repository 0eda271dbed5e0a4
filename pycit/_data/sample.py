"""The checked input of one test."""

from __future__ import annotations

from dataclasses import dataclass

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
        """The number of the caller's rows that had a missing value."""
        return len(self.kept) - int(np.count_nonzero(self.kept))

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
