"""Dependence between rows that the user did not declare."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pycit._base import Array
from pycit._data import Sample
from pycit._data.repeats import repeated_units
from pycit._designs import Clustered, Design, Serial
from pycit._learners import Auto, FitPlan
from pycit._nuisance.categories import matched_sets
from pycit._nuisance.panels import panel_units
from pycit._nuisance.plan import Plan
from pycit._nuisance.serial import is_series

_SWITCH = "time=False declares the rows independent."


class Inferred(NamedTuple):
    design: Design
    note: str


def design_in(sample: Sample) -> Design:
    """The dependence that the rows have, whatever a test will be told of it."""
    if sample.design.units is not None:
        return sample.design
    if (found := _repeats_design(sample)) is None:
        fits = Auto().left_out_together(sample.z, roles := (sample.x, sample.y), FitPlan(0))
        found = residual_design(sample, *(role.dense() - fit.prediction for role, fit in zip(roles, fits, strict=True)))
    return sample.design if found is None else found.design


def evident_design(sample: Sample, plan: Plan) -> Inferred | None:
    """Clusters that show in x and z themselves."""
    z = sample.z
    if plan.in_sample and (matched := matched_sets(z)):
        note = f"{z.names[matched[0]]!r} has few rows a level, whose in-sample residuals were taken as clusters."
        return _clustered(sample, z.values[:, matched[0]], note)
    return None if plan.is_fixed else _repeats_design(sample)


def residual_design(sample: Sample, rx: Array, ry: Array) -> Inferred | None:
    """A panel or a series that shows in the residuals of all the rows, in the order in which they came."""
    if (j := panel_units(sample.z, rx, ry)) is not None:
        note = f"The residuals are dependent within the levels of {sample.z.names[j]!r}, which were taken as clusters."
        return _clustered(sample, sample.z.values[:, j], f"{note} {_SWITCH}")
    if not is_series(sample, rx, ry):
        return None
    note = f"The residuals of x and y are both correlated along the rows, so their order was taken as time. {_SWITCH}"
    return Inferred(replace(Serial.of(np.arange(len(sample))), weights=sample.design.weights), note)


def _repeats_design(sample: Sample) -> Inferred | None:
    if (repeats := repeated_units(sample.x, sample.z)) is None:
        return None
    note = f"Rows that repeat {repeats[1]!r} and the other numbers in x and z were taken as clusters. {_SWITCH}"
    return _clustered(sample, repeats[0], note)


def _clustered(sample: Sample, codes: Array, note: str) -> Inferred:
    return Inferred(Clustered(codes.astype(np.intp), weights=sample.design.weights), note)
