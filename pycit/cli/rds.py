"""A data frame that R saved with saveRDS."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pycit._base import Array
from pycit._data.blocks import Label
from pycit._data.containers import UserData
from pycit.cli.columns import assemble
from pycit.cli.libraries import reading
from pycit.cli.options import ReadOptions
from pycit.cli.value_labels import read_labelled

_NA_INTEGER64 = np.iinfo(np.int64).min


class _Vector(NamedTuple):
    """A column's values with R's attributes, whatever its class."""

    values: UserData
    attributes: Mapping[str, UserData]


def read_rds(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read the columns in use. Factors are categories, and dates are numbers."""
    with reading("R", "rdata"):
        import rdata

        parsed = rdata.parser.parse_file(path, extension=".rds")
        converter = rdata.conversion.SimpleConverter({}, default_encoding=options.encoding or parsed.extra.encoding)

        def attributes_of(item: rdata.parser.RObject) -> Mapping[str, UserData]:
            return converter.convert(item.attributes) if item.attributes else {}

        attributes = attributes_of(parsed.object)
    if "data.frame" not in list(attributes.get("class", ())):
        raise ValueError("The file holds no data frame; save one with saveRDS(as.data.frame(...)).")
    header, found = list(map(str, attributes["names"])), []
    for column in options.selection.choose(header):
        item = parsed.object.value[column.position]
        with reading("R", "rdata"):
            vector = _Vector(converter.convert(item), attributes_of(item))
        found.append((column, read_labelled(_values(vector, column.name), _labels(vector), column, options)))
    return assemble(found, header, options.selection)


def _values(vector: _Vector, name: str) -> pd.Series:
    attributes, classes = vector.attributes, list(vector.attributes.get("class", ()))
    if isinstance(vector.values, list | dict) or np.prod(np.shape(vector.values)[1:]) != 1:
        raise ValueError(f"{name!r} is a list or a matrix in R, and must hold one number or label a row.")
    array: UserData = np.ma.asarray(getattr(vector.values, "values", vector.values)).ravel()  # names make an xarray
    if "factor" in classes:
        # The level that addNA() adds is one that the user chose to keep.
        levels = ["<NA>" if level is None else str(level) for level in attributes["levels"]]
        return pd.Series(pd.Categorical.from_codes(array.filled(0) - 1, levels, "ordered" in classes))
    if "integer64" in classes:  # stored in the bits of a double
        integers: Array = np.ascontiguousarray(array.data, float).view(np.int64)
        return pd.Series(pd.arrays.IntegerArray(integers, integers == _NA_INTEGER64))
    if array.dtype.kind in "UO":
        values = pd.Series(array.tolist(), dtype=object)
    else:
        values = pd.Series(array.astype(complex if array.dtype.kind == "c" else float).filled(np.nan))
    declared = values.isin(np.ravel(attributes.get("na_values", [])).tolist())
    if "na_range" in attributes:
        declared |= values.between(*np.asarray(attributes["na_range"]))
    return values.mask(declared)


def _labels(vector: _Vector) -> dict[Label, str]:
    """Return haven's value labels, which are the names of a vector of codes."""
    labels = vector.attributes.get("labels", ())
    if not hasattr(labels, "coords"):
        return {}
    return dict(zip(labels.values.tolist(), labels.coords[labels.dims[0]].values.tolist(), strict=True))
