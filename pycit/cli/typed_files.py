"""Files that state their columns' types: Parquet, and those of Stata, SPSS and SAS."""

from __future__ import annotations

import base64
from pathlib import Path

import pandas as pd

from pycit._data.containers import read_column
from pycit.cli.columns import assemble, read_typed
from pycit.cli.libraries import reading
from pycit.cli.options import ReadOptions
from pycit.cli.value_labels import read_labelled

READSTAT = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


def read_statistical(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read a file of Stata, SPSS or SAS. The codes that it declares as missing are missing."""
    import pyreadstat

    kind, function = READSTAT[path.suffix.lower()]
    read = getattr(pyreadstat, function)
    named = {"encoding": options.encoding} if options.encoding and function != "read_por" else {}
    with reading(kind, "pyreadstat"):
        described = read(path, metadataonly=True, **named)[1]
        label_sets = dict(described.value_labels)
        # SAS keeps its labels in a catalogue beside the data.
        catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if kind == "SAS" else []
        if catalogue := next(filter(Path.is_file, catalogues), None):
            label_sets |= pyreadstat.read_sas7bcat(catalogue, options.encoding)[1].value_labels
    header = described.column_names
    columns = options.selection.choose(header)
    with reading(kind, "pyreadstat"):
        table = read(path, usecols=[header[c.position] for c in columns], **named)[0]
    found = []
    for column in columns:
        name = header[column.position]
        labels = label_sets.get(described.variable_to_label.get(name), {})
        values = table[name].infer_objects()  # Stata's integers come as objects if some are missing
        found.append((column, read_labelled(values, labels, column, options)))
    return assemble(found, header, options.selection)


def read_parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Read a Parquet file. An index that pandas saved is a column if it has a name."""
    with reading("Parquet", "pyarrow"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        file = pq.ParquetFile(path)
        schema = file.schema_arrow
        # Parquet gives back only text as a dictionary, but keeps the schema that it was written from.
        written = (file.metadata.metadata or {}).get(b"ARROW:schema")
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else schema
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {i["name"]: range(i["start"], i["stop"], i["step"]) for i in indexes if isinstance(i, dict) and i["name"]}
    stored = [name for name in schema.names if not name.startswith("__index_level_")]
    header = [*(name for name in ranges if name not in stored), *stored]
    found = []
    for column in options.selection.choose(header):
        name = header[column.position]
        with reading("Parquet", "pyarrow"):
            values = file.read([name]).column(0) if name in stored else pa.array(ranges[name])
        block = read_column(values, column.name)
        if name in stored and pa.types.is_dictionary(fields.field(name).type):
            block = block.as_category()
        found.append((column, read_typed(pd.Series(block.to_pandas()), column, options)))
    return assemble(found, header, options.selection)
