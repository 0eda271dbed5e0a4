"""A table gives the same p-value in memory and in every kind of file."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata

import pycit
from pycit.cli.files import read_table
from pycit.cli.options import ReadOptions
from pycit.cli.selection import Selection

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"age": RNG.integers(70, 91, 200), "x": RNG.integers(1, 8, 200)}, dtype=float)
DATA["y"] = DATA.age / 10 + DATA.x / 10 + RNG.normal(size=200)
FORMULA = "y ~ x | age"


def pvalue(formula=FORMULA, data=DATA, **options):
    return pytest.approx(pycit.gcm(formula, data=data, rng=0, **options).pvalue, rel=1e-6, abs=0)


def text(**options):
    return lambda table, file: table.to_csv(file, index=False, **options)


def workbook(table, file):
    table.to_excel(file, index=False)


def zipped_stata(table, file):
    pyreadstat.write_dta(table, "inner.dta")
    shutil.make_archive(file.removesuffix(".zip"), "zip", base_dir="inner.dta")


def r_frame(table, file):
    rdata.write_rds(file, table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "string[python]")))


WRITERS = {
    "t.csv": text(),
    "german.csv": text(sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"),
    "unicode.txt": text(sep="\t", encoding="utf-16"),
    "r.txt": lambda table, file: table.to_csv(file, sep=" ", index_label=False, na_rep="NA", quoting=2),
    **{f"t.csv.{suffix}": text() for suffix in ("gz", "bz2", "xz", "zip")},
    "t.xlsx": workbook,
    "t.parquet": pd.DataFrame.to_parquet,
    "t.dta": pyreadstat.write_dta,
    "stata.zip": zipped_stata,
    "t.sav": pyreadstat.write_sav,
    "t.zsav": lambda table, file: pyreadstat.write_sav(table, file, compress=True),
    "t.por": lambda table, file: pyreadstat.write_por(table.replace("süd", "sued"), file),
    "t.xpt": pyreadstat.write_xport,
    "t.rds": r_frame,
}


def random_table(rng):
    n = int(rng.integers(60, 160))
    kinds = [
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-6, 9),
        lambda: rng.normal(50, 10, n).round(rng.integers(3)),
        lambda: rng.integers(1, 8, n).astype(float),
        lambda: rng.integers(0, 2, n).astype(float),
        lambda: rng.choice(["north", "süd", "far, west; too"], n),
    ]
    table = pd.DataFrame({name: kinds[rng.integers(4 + (name != "y"))]() for name in ("y", "x", "a", "b", "spare")})
    return table.mask(rng.random(table.shape) < 0.02).assign(site=rng.integers(0, 25, n).astype(float))


@pytest.mark.filterwarnings("ignore::pycit.PycitWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PYCIT_RANDOM_TABLES", 5))))
def test_a_random_table_in_every_format(run, seed):
    table = random_table(np.random.default_rng(seed))
    clustered = seed % 2
    expected = pvalue("y ~ x | a + b", table, cluster="site" if clustered else None)
    for file, write in WRITERS.items():
        write(table, file)
        result, messages = run("test", file, "y ~ x | a + b", *["--cluster", "site"] * clustered)
        assert result and result["pvalue"] == expected, (file, messages)


def test_gzip_on_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(DATA.to_csv().encode()))))
    assert run("test", "-", FORMULA)[0]["pvalue"] == pvalue()


def test_an_archive_that_is_cut_short(run):
    Path("d.csv.gz").write_bytes(gzip.compress(DATA.to_csv().encode())[:500])
    assert "cannot be unpacked as gzip" in run("test", "d.csv.gz", FORMULA)[1]


LABELLED = {"d.dta": pyreadstat.write_dta, "d.sav": pyreadstat.write_sav}


@pytest.mark.parametrize("file", LABELLED)
@pytest.mark.parametrize(
    "labels",
    [
        {"x": {1: "never", 7: "always"}, "age": {90: "90 or more"}},
        {"x": {1: "left", **{j: str(j) for j in range(2, 7)}, 7: "right"}},
        {"unused": {1: "same", 2: "same"}},
    ],
    ids=["ends", "numbered", "repeated"],
)
def test_numbers_with_a_few_labels_stay_numbers(run, file, labels):
    LABELLED[file](DATA.assign(unused=DATA.x % 2 + 1), file, variable_value_labels=labels)
    result, messages = run("test", file, FORMULA)
    assert (result["pvalue"], messages) == (pvalue(), "")


@pytest.mark.parametrize("file", LABELLED)
def test_codes_that_all_have_labels_are_a_category_in_their_order(run, file):
    names = dict(enumerate(["none", "primary", "lower", "upper", "other", "other", "doctor"], 1))
    LABELLED[file](DATA, file, variable_value_labels={"x": names})
    levels = read_table(file, ReadOptions(Selection(FORMULA))).x.cat.categories
    assert list(levels[3:]) == ["upper", "other (5)", "other (6)", "doctor"]
    assert run("test", file, "y ~ I(x == 'lower') | age")[0]["pvalue"] == pvalue("y ~ I(x == 3) | age")


def test_declared_missing_codes_are_missing_and_an_undeclared_one_is_refused(run):
    coded, labels = DATA.assign(age=DATA.age.mask(DATA.index < 9, 999)), {"age": {999: "refused"}}
    pyreadstat.write_sav(coded, "d.sav", variable_value_labels=labels, missing_ranges={"age": [999]})
    lettered = DATA.assign(age=DATA.age.astype(object).mask(DATA.index < 9, "a"))
    integers = coded.astype({"age": "Int32"})
    integers.assign(age=integers.age.mask(DATA.index == 0)).to_stata("i.dta", value_labels=labels)
    assert "999 ('refused') among them" in run("test", "i.dta", FORMULA)[1]
    pyreadstat.write_dta(lettered, "a.dta", missing_user_values={"age": ["a"]})
    pyreadstat.write_dta(coded, "d.dta", variable_value_labels=labels)
    result, message = run("test", "d.dta", FORMULA)
    assert result is None and "999 ('refused') among them" in message
    assert run("test", "d.dta", FORMULA, "--na-values", "")[0]["pvalue"] == pvalue(data=coded)
    for label in ("100+", "a hundred or older", "top-coded"):
        pyreadstat.write_dta(coded, "top.dta", variable_value_labels={"age": {999: label}})
        assert run("test", "top.dta", FORMULA)[0]["pvalue"] == pvalue(data=coded)
    for file, *flags in (["d.sav"], ["a.dta"], ["d.dta", "--na-values", "999"], ["d.dta", "--na-values", "refused"]):
        assert run("test", file, FORMULA, *flags)[0]["pvalue"] == pvalue(data=DATA[9:])


def test_a_word_in_a_text_column_of_numbers(run):
    DATA.assign(x=DATA.x.astype(str).mask(DATA.index < 9, "unknown")).to_parquet("d.parquet")
    assert "'unknown' on row 1" in run("test", "d.parquet", FORMULA)[1]
    assert run("test", "d.parquet", FORMULA, "--na-values", "unknown")[0]["pvalue"] == pvalue(data=DATA[9:])


def test_parquet_keeps_integer_categories_and_long_ids(run):
    ids = [None, *(123456789012345678 + j // 4 for j in range(1, 200))]
    table = DATA.astype({"x": int}).astype({"x": "category"}).assign(id=pd.array(ids, "Int64"), lists=[[1]] * 200)
    table.to_parquet("pandas.parquet")
    pq.write_table(pa.table(table).replace_schema_metadata(), "arrow.parquet")
    for file in ("pandas.parquet", "arrow.parquet"):
        found = run("test", file, FORMULA, "--cluster", "id")[0]["pvalue"]
        assert found == pvalue("y ~ C(x) | age", DATA[1:], cluster=ids[1:])


def test_labels_and_names_in_two_unicode_forms(run):
    decomposed = unicodedata.normalize("NFD", "région")
    DATA.assign(**{decomposed: ["région", decomposed, "ville", "ville"] * 50}).to_csv("d.csv")
    found = run("test", "d.csv", f"{FORMULA} + région")[0]["pvalue"]
    assert found == pvalue(f"{FORMULA} + g", DATA.assign(g=[0, 0, 1, 1] * 50).astype({"g": "category"}))


# The classes of bit64 and haven, built as those packages build them.
_R_TABLE = """
d <- read.csv("d.csv")
as_integer64 <- function(high, low) {
  bits <- writeBin(as.integer(rbind(low, high)), raw(), endian = "little")
  structure(readBin(bits, "double", length(low), endian = "little"), class = "integer64")
}
labelled <- function(values, labels, ...) {
  structure(values, labels = labels, ..., class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
}
d$scaled <- scale(d$age)
d$matrix <- cbind(d$x, d$y)
d$lists <- as.list(d$x)
d$kept <- addNA(factor(ifelse(d$x > 2, d$x > 4, NA)))
d$id <- as_integer64(c(NA, rep(2^28, 199)), (0:199) %/% 4)
d$age64 <- as_integer64(0, d$age)
d$ends <- labelled(as.double(d$x), c(never = 1, always = 7))
d$named <- labelled(d$x %% 3, c(low = 0, mid = 1, high = 2))
d$coded <- labelled(ifelse(1:200 <= 9, -99, d$age), c(refused = -99), na_values = -99)
d$ranged <- labelled(ifelse(1:200 <= 9, -8, d$age), NULL, na_range = c(-9, -1))
saveRDS(d, "d.rds")
"""


@pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="needs R")
@pytest.mark.filterwarnings("ignore::pycit.PycitWarning")
def test_the_classes_of_r(run):
    DATA.to_csv("d.csv", index=False)
    subprocess.run(["Rscript", "--vanilla", "-"], input=_R_TABLE.encode(), check=True)
    table = DATA.assign(
        k=(np.digitize(DATA.x, [3, 5]) - 1) % 3,
        named=pd.Categorical.from_codes(DATA.x.astype(int) % 3, ["low", "mid", "high"]),
    )
    for formula, expected in {
        FORMULA: pvalue(),
        "y ~ ends | scaled": pvalue(),
        "y ~ x | age64": pvalue(),
        "y ~ named | age": pvalue("y ~ named | age", table),
        "y ~ kept | age": pvalue("y ~ C(k) | age", table),
        "y ~ x | coded": pvalue(data=DATA[9:]),
        "y ~ x | ranged": pvalue(data=DATA[9:]),
    }.items():
        assert run("test", "d.rds", formula)[0]["pvalue"] == expected, formula
    found = run("test", "d.rds", FORMULA, "--cluster", "id")[0]["pvalue"]
    assert found == pvalue(data=DATA[1:], cluster=np.arange(1, 200) // 4)
    assert "'matrix' is a list or a matrix" in run("test", "d.rds", "y ~ x | matrix")[1]
