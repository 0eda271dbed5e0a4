"""Columns in standard units."""

from dataclasses import dataclass

import numpy as np

from pycit._base import Array


@dataclass(frozen=True)
class Scaling:
    """Standardises columns, and drops the constant ones."""

    varying: Array
    mean: Array
    scale: Array

    @classmethod
    def of(cls, z: Array) -> "Scaling":
        varying = np.ptp(z, axis=0) > 0
        return cls(varying, z.mean(axis=0)[varying], z.std(axis=0)[varying])

    def __call__(self, z: Array) -> Array:
        return (z[:, self.varying] - self.mean) / self.scale
