"""What the splits say of their models."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pycit._base import Array


@dataclass
class Report:
    """A diagnostic is a ratio of two sums, so that splits can be pooled."""

    settings: dict[str, str] = field(default_factory=dict)
    ratios: dict[str, tuple[float, float]] = field(default_factory=dict)
    residuals: dict[str, Array] = field(default_factory=dict)  # of "x" and "y" given z, at the test rows

    def record_fit(self, key: str, target: Array, prediction: Array) -> None:
        centred, errors = target - target.mean(axis=0), target - prediction
        total, left = np.einsum("nq,nq->q", centred, centred), np.einsum("nq,nq->q", errors, errors)
        weights = 1.0 if len(total) == 1 else (total > 0) * len(target) / np.where(total > 0, total, 1)
        self.ratios[key] = float(((total - left) * weights).sum()), float((total * weights).sum())

    def record_mean(self, key: str, values: Array) -> None:
        self.ratios[key] = float(values.sum()), values.size


def usual_settings(versions: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The most common value of each of the first's settings."""
    if len(versions) < 2:
        return dict(*versions)
    return {key: Counter(v.get(key, text) for v in versions).most_common(1)[0][0] for key, text in versions[0].items()}


def pooled_diagnostics(reports: list[Report]) -> dict[str, float]:
    totals: dict[str, list[float]] = {}
    for report in reports:
        for key, (top, bottom) in report.ratios.items():
            total = totals.setdefault(key, [0.0, 0.0])
            total[0] += top
            total[1] += bottom
    return {key: top / bottom for key, (top, bottom) in sorted(totals.items()) if bottom > 0}
