"""What the splits say of their models."""

from collections import Counter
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


def usual_settings(reports: list[Report]) -> dict[str, str]:
    """What the models came to in most of the splits."""
    if len(reports) < 2:
        return dict(sorted(reports[0].settings.items())) if reports else {}
    return {key: Counter(r.settings[key] for r in reports).most_common(1)[0][0] for key in sorted(reports[0].settings)}


def pooled_diagnostics(reports: list[Report]) -> dict[str, float]:
    totals: dict[str, list[float]] = {}
    for report in reports:
        for key, (top, bottom) in report.ratios.items():
            total = totals.setdefault(key, [0.0, 0.0])
            total[0] += top
            total[1] += bottom
    return {key: top / bottom for key, (top, bottom) in sorted(totals.items()) if bottom > 0}
