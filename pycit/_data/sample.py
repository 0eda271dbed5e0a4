"""The checked input of one test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pycit._base import Array
from pycit._data.columns import Columns, take_rows


@dataclass(frozen=True)
class Sample:
    """The complete rows of x, y and z, with their clusters and any rows that lack y."""

    x: Columns
    y: Columns
    z: Columns
    cluster: Array | None  # codes 0..G-1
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
        """Return some rows. Cluster codes keep their values; `kept` and the unlabeled rows stay whole."""
        return Sample(
            self.x.take(rows),
            self.y.take(rows),
            self.z.take(rows),
            None if self.cluster is None else take_rows(self.cluster, rows),
            self.kept,
            self.unlabeled_x,
            self.unlabeled_z,
        )
